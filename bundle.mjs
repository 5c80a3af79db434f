// Every `pulumi` command waits for the program and then for the provider to load, and each loads sooner as one file.
import { build } from "esbuild";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

// The Kubernetes client's kubeconfig support imports 2,500 generated API files, which we never call.
const generatedCodeIsPure = {
  name: "generated-code-is-pure",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes("client-node/dist/gen/") ? { path: file, sideEffects: false } : undefined;
    }),
};

const { metafile } = await build({
  entryPoints: { program: "stacks/bundle.ts", provider: "provider/index.ts" },
  outdir: "dist/bundles",
  bundle: true,
  platform: "node",
  target: "node20",
  // Only a Cluster needs x509.
  external: ["@pulumi/*", "@peculiar/x509"],
  plugins: [generatedCodeIsPure],
  metafile: true,
});

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const libraries = new Set(inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
const notices = [...libraries].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join(
    "\n\n",
  );
});
writeFileSync("dist/bundles/THIRD-PARTY.txt", notices.join(`\n${"-".repeat(80)}\n`));
