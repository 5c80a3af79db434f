// Every `pulumi` command waits for the provider to load. As one file it loads half a second sooner, mostly because the
// Kubernetes client's 2,500 generated API files, which its kubeconfig support imports and we never call, are left out.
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
  entryPoints: ["provider/index.ts"],
  outfile: "dist/provider/bundle.js",
  bundle: true,
  platform: "node",
  target: "node20",
  // Only a Cluster needs it.
  external: ["@peculiar/x509"],
  legalComments: "eof",
  plugins: [generatedCodeIsPure],
});
