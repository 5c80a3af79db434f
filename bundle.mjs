// Every `pulumi` command waits for the program and then for the provider to load, and each loads sooner as one file.
import { build } from "esbuild";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { rollup } from "rollup";
import { dts } from "rollup-plugin-dts";
import ts from "typescript";

// The Kubernetes client's kubeconfig support imports 2,500 generated API files, which we never call.
const generatedCodeIsPure = {
  name: "generated-code-is-pure",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\..*\.js$/ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes("client-node/dist/gen/") ? { path: file, sideEffects: false } : undefined;
    }),
};

// zod copies a schema for each `.describe()` and `.meta()`, a tenth of the load time. Only codegen/ reads them.
function withoutDescriptions(file) {
  let text = readFileSync(file, "utf8");
  const visit = (node) => {
    ts.forEachChild(node, visit);
    if (!ts.isCallExpression(node) || !["describe", "meta"].includes(node.expression.name?.text)) return;
    const start = node.expression.expression.end;
    text = text.slice(0, start) + " ".repeat(node.end - start) + text.slice(node.end);
  };
  if (/\.(describe|meta)\(/.test(text)) visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest));
  return { contents: text, loader: "ts" };
}
const descriptionsAreDropped = {
  name: "descriptions-are-dropped",
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, ({ path }) =>
      path.startsWith(resolve("model")) ? withoutDescriptions(path) : undefined,
    ),
};

const { metafile } = await build({
  entryPoints: { program: "stacks/bundle.ts", provider: "provider/index.ts" },
  outdir: "dist/bundles",
  bundle: true,
  platform: "node",
  target: "node20",
  // Only a Cluster needs x509.
  external: ["@pulumi/*", "@peculiar/x509"],
  plugins: [generatedCodeIsPure, descriptionsAreDropped],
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

// Users compile our types with their own settings, so these are one file that imports only Pulumi's.
const types = await rollup({ input: "./dist/components/index.d.ts", external: /^[^./]/, plugins: [dts()] });
const { output } = await types.write({ file: "dist/bundles/program.d.ts" });
const leaked = output[0].imports.filter((name) => !name.startsWith("@pulumi/"));
if (leaked.length > 0) throw new Error(`The public types import ${leaked.join(", ")}: see dist/bundles/program.d.ts`);
