// The Kubernetes client's kubeconfig support imports its 2,500 generated API files, which costs every `pulumi` command
// almost half a second. It uses none of them for what we call, so a bundle leaves them out.
import { build } from "esbuild";
import { join } from "node:path";

const generatedCodeIsPure = {
  name: "generated-code-is-pure",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes("client-node/dist/gen/") ? { path: file, sideEffects: false } : undefined;
    }),
};

await build({
  entryPoints: ["provider/kube-config-library.ts"],
  outfile: "dist/provider/kube-config-library.js",
  bundle: true,
  platform: "node",
  target: "node20",
  legalComments: "eof",
  plugins: [generatedCodeIsPure],
});
