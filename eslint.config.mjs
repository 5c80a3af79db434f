import js from "@eslint/js";
import tseslint from "typescript-eslint";

const layers = ["model", "protocol", "provider", "components", "stacks"];
const sandboxRooms = ["tools", "control-plane", "rack", "simulated", "vm"];

/** A room imports only those before it. docs/architecture.md says what each is for. */
const rooms = {
  model:
    "common tinkerbell formats network machine settings record inspection inventory objects template run rollout cluster upgrade arguments".split(
      " ",
    ),
  provider: "kube runtime bmc run rollout cluster resources".split(" "),
};
const IMPURE = ["^@pulumi/", "^@kubernetes/", "^node:(?!(buffer|crypto|net|path|util|zlib)$)"];

function forbid(folder, folders, packages = []) {
  const patterns = [
    { regex: `^(\\.\\./)+(${folders.join("|")})(/|$)`, message: "Imports run one way: see docs/architecture.md." },
    ...packages.map((regex) => ({ regex, message: `${folder}/ must not load this package.` })),
  ];
  return { files: [`${folder}/**/*.ts`], rules: { "no-restricted-imports": ["error", { patterns }] } };
}

const above = (layer) => [...layers.slice(layers.indexOf(layer) + 1), "sandbox", "bench", "test"];

export default tseslint.config(
  { ignores: ["dist", ".sandbox", "components/args.generated.ts"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    rules: {
      "@typescript-eslint/no-unused-vars": [
        "error",
        { ignoreRestSiblings: true, argsIgnorePattern: "^_", varsIgnorePattern: "^_$" },
      ],
    },
  },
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
  ...Object.entries(rooms).flatMap(([layer, names]) =>
    names.map((room, index) =>
      forbid(`${layer}/${room}`, [...above(layer), ...names.slice(index + 1)], layer === "model" ? IMPURE : []),
    ),
  ),
  {
    files: ["model/**/*.ts"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector:
            "MemberExpression[object.name=/^(process|performance)$/], MemberExpression[object.name=/^(Date|Math)$/][property.name=/^(now|random)$/], NewExpression[callee.name='Date'][arguments.length=0], Identifier[name=/^random(Bytes|Int|UUID)$/]",
          message: "model/ is pure: pass the time, or whatever else comes from outside, as an argument.",
        },
      ],
    },
  },
  forbid("protocol", above("protocol"), IMPURE),
  forbid("components", ["provider", ...above("components")], ["^@kubernetes/"]),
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
