import { existsSync } from "node:fs";
import { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../../model/common/problems";
import { Connection } from "../../protocol";

export interface Credentials {
  server: URL;
  options: RequestOptions;
}

/** As in kubectl, a broken entry matters only if it is used. */
const LENIENT = { onInvalidEntry: "filter" } as const;

function firstOfEach<T extends { name: string }>(items: T[]): T[] {
  return items.filter((item, index) => items.findIndex(({ name }) => name === item.name) === index);
}

export async function loadKubeconfig({ kubeconfig, context, cluster }: Connection): Promise<KubeConfig> {
  const config = new KubeConfig();
  const source = kubeconfig || process.env.KUBECONFIG || join(homedir(), ".kube", "config");
  if (/\n|^\s*\{/.test(source)) {
    try {
      config.loadFromString(source, LENIENT);
    } catch {
      // The parser's message quotes the text, credentials and all.
      throw new Error("the kubeconfig is not valid");
    }
  } else {
    const paths = source.split(delimiter).map((path) => path.replace(/^~(?=\/)/, homedir()));
    const parts = paths.filter(existsSync).map((path) => {
      const part = new KubeConfig();
      try {
        part.loadFromFile(path, LENIENT);
      } catch (error) {
        throw new Error(`the kubeconfig ${path} is not valid: ${messageOf(error).split("\n")[0]}`, { cause: error });
      }
      return part;
    });
    // As in kubectl, the first file to define something wins; the library would take the last.
    config.loadFromOptions({
      clusters: firstOfEach(parts.flatMap((part) => part.clusters)),
      users: firstOfEach(parts.flatMap((part) => part.users)),
      contexts: firstOfEach(parts.flatMap((part) => part.contexts)),
      currentContext: parts.find((part) => part.currentContext)?.currentContext ?? "",
    });
    if (parts.length === 0) {
      if (kubeconfig || !process.env.KUBERNETES_SERVICE_HOST) throw new Error(`there is no kubeconfig at ${source}`);
      config.loadFromCluster();
    }
  }
  if (context) config.setCurrentContext(context);
  if (cluster) config.contexts = config.contexts.map((entry) => ({ ...entry, cluster }));
  if (!config.getCurrentCluster())
    throw new Error(`the kubeconfig has no cluster for context "${config.currentContext}"`);
  const plugin = config.getCurrentUser()?.exec as { apiVersion?: string; env?: object[] | null } | undefined;
  if (plugin) {
    // Credential plugins expect this from their caller.
    const value = JSON.stringify({
      apiVersion: plugin.apiVersion,
      kind: "ExecCredential",
      spec: { interactive: false },
    });
    plugin.env = [...(plugin.env ?? []), { name: "KUBERNETES_EXEC_INFO", value }];
  }
  return config;
}

/** Runs the credential plugin, if there is one and its token has expired. */
export async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  Object.assign(options.agent ?? {}, { keepAlive: true });
  return { server: new URL(config.getCurrentCluster()?.server ?? ""), options };
}
