import { delimiter } from "node:path";
import { Folder, writePrivate } from "./folder";

export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Writes the `env` file, which points pulumi and kubectl at the sandbox alone, and returns its variables. */
export function writeEnvironment(folder: Folder, toolFolders: string[]): Record<string, string> {
  const tools = toolFolders.join(delimiter);
  const variables = {
    KUBECONFIG: folder.path("kubeconfig"),
    PULUMI_HOME: folder.path("pulumi-home"),
    PULUMI_BACKEND_URL: `file://${folder.path("pulumi-state")}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  };
  const lines = [
    `export PATH=${shellQuote(tools)}:"$PATH"\n`,
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellQuote(value)}\n`),
  ];
  writePrivate(folder.path("env"), lines.join(""));
  return { PATH: [tools, process.env.PATH].join(delimiter), ...variables };
}
