import { ReadText } from "../../common/encoding";
import { isObject } from "../../common/json";
import { collect, Problem, refuse } from "../../common/problems";
import { Entry, FieldNames, limitMachines, subjectOf } from "../../formats/entry";
import { objectsIn } from "../../formats/manifests";
import { parseDocument, parseDocuments, partOf, placeIn, YamlDocument } from "../../formats/yaml-documents";
import { networkArgs } from "../../network/nmstate";
import { hostSchema, inventoryConfigSchema } from "./install-config-fields";
import { archOf, hostArgs } from "./metal3";

type Role = "master" | "arbiter" | "worker";

const FIELD_NAMES: FieldNames = [
  [/^interfaces\[0\]\.mac$/, "bootMACAddress"],
  [/^(interfaces|hostname|nameServers|networkData)\b.*/, "networkConfig"],
];

/** The install-config that a document is, or that it holds as the ConfigMap of a running cluster does. */
export function installConfigIn(document: YamlDocument): YamlDocument | undefined {
  const { kind, data, baseDomain, controlPlane, platform } = document.value;
  if (kind === undefined || kind === "InstallConfig")
    return (baseDomain ?? controlPlane ?? platform) ? document : undefined;
  const inner = kind === "ConfigMap" && isObject(data) ? data["install-config"] : undefined;
  if (typeof inner !== "string") return undefined;
  return parseDocuments(document.file, inner, (line) => document.lineOf("data.install-config") + line)[0];
}

/** The one install-config in a file. Check it with `parseDocument`, which gives each fault its line. */
export function readInstallConfig(readText: ReadText, file: string): YamlDocument {
  const objects = parseDocuments(file, readText(file)).flatMap(objectsIn);
  const configs = objects.flatMap((document) => installConfigIn(document) ?? []);
  const [config] = configs;
  if (!config || configs.length > 1)
    refuse({ file, message: `must hold one install-config, and holds ${configs.length}` });
  return config;
}

/** The bare-metal hosts, labelled with their `role`. As in OpenShift, those without one fill the control plane first. */
export function importInstallConfig(document: YamlDocument, problems: Problem[]): Entry[] {
  const { controlPlane, arbiter, compute, platform } = parseDocument(inventoryConfigSchema, document);
  const baremetal = platform?.baremetal;
  const listed = baremetal?.hosts?.() ?? [];
  const field = "platform.baremetal.hosts";
  if (listed.length === 0) {
    refuse({ ...placeIn(document)(field), message: "lists no hosts, so this install-config names no machine's MAC" });
  }
  limitMachines(listed.length, document.file);
  const hosts = listed.flatMap((value, index) => {
    const read = collect(problems, {}, () => {
      const part = partOf(document, `${field}[${index}]`, value);
      return { part, host: parseDocument(hostSchema, part, subjectOf(part.value.name)) };
    });
    return read ?? [];
  });
  const named = (role: Role): number => hosts.filter(({ host }) => host.role === role).length;
  const vacant = {
    master: (controlPlane?.replicas ?? 3) - named("master"),
    arbiter: (arbiter?.replicas ?? 0) - named("arbiter"),
  };
  const nextRole = (): Role => (vacant.master-- > 0 ? "master" : vacant.arbiter-- > 0 ? "arbiter" : "worker");
  const pools = { master: controlPlane, arbiter, worker: compute?.find((one) => one.name === "worker") };
  const boot = {
    name: baremetal?.provisioningNetworkInterface || undefined,
    sharesNetwork: baremetal?.provisioningNetwork === "Disabled",
  };
  return hosts.map(({ part, host }) => {
    const role = host.role || nextRole();
    const args = {
      ...networkArgs({ ...boot, mac: host.bootMACAddress }, host.networkConfig),
      ...hostArgs(host, { username: host.bmc?.username || undefined, password: host.bmc?.password || undefined }),
      arch: archOf(pools[role]?.architecture),
      labels: { role },
    };
    const name = host.name.toLowerCase();
    return { name, subject: subjectOf(name), isImported: true, args, placeOf: placeIn(part, FIELD_NAMES) };
  });
}
