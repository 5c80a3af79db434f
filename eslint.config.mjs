import js from "@eslint/js";
import tseslint from "typescript-eslint";

const layers = ["model", "provider", "components", "stacks"];
const sandboxRooms = ["tools", "control-plane", "rack", "simulated", "vm"];

function forbid(folder, folders, packages = []) {
  const patterns = [
    { regex: `^(\\.\\./)+(${folders.join("|")})(/|$)`, message: "Imports run one way: see docs/architecture.md." },
    ...packages.map((regex) => ({ regex, message: `${folder}/ must not load this package.` })),
  ];
  return { files: [`${folder}/**/*.ts`], rules: { "no-restricted-imports": ["error", { patterns }] } };
}

const above = (layer) => [...layers.slice(layers.indexOf(layer) + 1), "sandbox", "bench", "test"];

export default tseslint.config(
  { ignores: ["dist", ".sandbox"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }] } },
  {
    files: ["**/*.ts"],
    ignores: ["test/**"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-floating-promises": "error",
    },
  },
  { files: ["test/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
  forbid("model", above("model"), ["^@pulumi/", "^@kubernetes/", "^node:(https?|http2|tls|child_process)$"]),
  forbid("provider", above("provider")),
  forbid("components", above("components"), ["^@kubernetes/", "/provider(?!/stub$)"]),
  forbid("stacks", above("stacks"), ["^@kubernetes/", "/provider"]),
  forbid("sandbox", [...layers, "bench", "test"], ["^pulumi-tinkerbell"]),
  ...sandboxRooms.map((room, index) =>
    forbid(
      `sandbox/${room}`,
      [...layers, "bench", "test", "index", "options", ...sandboxRooms.slice(index + 1)],
      ["^pulumi-tinkerbell"],
    ),
  ),
);
