import { isObject, JsonObject, overlay } from "../common/json";
import { netmaskOf } from "../common/values";
import {
  ANNOTATIONS,
  BmcMachineObject,
  HardwareInterface,
  HardwareObject,
  KubeObject,
  SecretObject,
} from "../tinkerbell/kubernetes";
import { namesLaterSystem, parseBmcAddress, rufioConnection, WITHOUT_IPMI } from "./bmc-address";
import { Machine, netbootMacsOf } from "./machine";

export type DeclaredMachine = Machine & {
  namespace: string;
  /** A digest of the machine without its BMC credentials. A rollout uses it to see that the Hardware is up to date. */
  source?: string;
};

/** Without this, Smee hands out leases of zero seconds. */
export const LEASE_SECONDS = 86_400;

function addressOf({ ip, gateway }: Machine["interfaces"][number]): NonNullable<HardwareInterface["dhcp"]>["ip"] {
  const [address, length] = ip?.split("/") ?? [];
  return address ? { address, netmask: netmaskOf(Number(length)), gateway, family: 4 } : undefined;
}

const json = (value: unknown): string | undefined => (value === undefined ? undefined : JSON.stringify(value));

export const defaultBmcName = (machine: string): string => `bmc-${machine}`;
export const defaultSecretName = (machine: string): string => `${defaultBmcName(machine)}-auth`;

export function bmcNameOf(name: string, { bmc }: Machine): string | undefined {
  return bmc && (bmc.name ?? defaultBmcName(name));
}

/** Merges the user's `spec` into ours. Its interfaces are matched by position, and cannot set `allowPXE`. */
function withPassthrough(
  spec: JsonObject & { interfaces: HardwareInterface[] },
  passthrough: JsonObject = {},
): JsonObject {
  const { interfaces, ...rest } = passthrough;
  const extra: unknown[] = Array.isArray(interfaces) ? interfaces : [];
  const merged = Array.from({ length: Math.max(extra.length, spec.interfaces.length) }, (_, index) => {
    const nic: HardwareInterface = overlay(
      spec.interfaces[index] ?? {},
      isObject(extra[index]) ? extra[index] : undefined,
    );
    const mac = spec.interfaces[index]?.dhcp?.mac ?? nic.dhcp?.mac;
    return { ...nic, dhcp: { ...nic.dhcp, mac }, netboot: { ...nic.netboot, allowPXE: undefined } };
  });
  return { ...overlay(spec, rest), interfaces: merged };
}

/** Hardware that already existed gets only the fields that the user gave: a default could change a running machine. */
export function hardwareManifest(name: string, machine: DeclaredMachine, withDefaults: boolean): HardwareObject {
  const byDefault = <T>(value: T): T | undefined => (withDefaults ? value : undefined);
  const hostname = machine.hostname ?? byDefault(name);
  const interfaces = machine.interfaces.map((nic) => ({
    dhcp: {
      mac: nic.mac,
      ip: addressOf(nic),
      hostname: nic.hostname ?? hostname,
      arch: machine.arch ?? byDefault("x86_64"),
      uefi: machine.uefi ?? byDefault(true),
      lease_time: byDefault(LEASE_SECONDS),
      iface_name: nic.name,
      vlan_id: nic.vlan?.toString(),
      name_servers: nic.nameServers ?? machine.nameServers,
      time_servers: nic.timeServers ?? machine.timeServers,
    },
  }));
  const bmcName = bmcNameOf(name, machine);
  const spec = {
    interfaces,
    disks: machine.disks?.map((device) => ({ device })),
    bmcRef: bmcName && { apiGroup: "bmc.tinkerbell.org", kind: "Machine", name: bmcName },
    // Auto-discovery matches on agentID alone, and would create a duplicate of Hardware that has none.
    agentID: machine.agentID ?? byDefault(netbootMacsOf(machine)[0]),
    userData: machine.userData,
    // The metadata service reads these, and not the DHCP ones.
    metadata: {
      instance: { id: byDefault(name), hostname, ips: byDefault(interfaces.flatMap((nic) => nic.dhcp.ip ?? [])) },
    },
  };
  const annotations = {
    ...machine.annotations,
    [ANNOTATIONS.source]: machine.source,
    [ANNOTATIONS.netboot]: netbootMacsOf(machine).join(","),
    [ANNOTATIONS.sharedBmc]: namesLaterSystem(machine.bmc?.address) ? "true" : undefined,
    [ANNOTATIONS.sshPort]: json(machine.sshPort),
    [ANNOTATIONS.details]: json(machine.details),
    [ANNOTATIONS.networkData]: machine.networkData,
    [ANNOTATIONS.consumer]: json(machine.consumerRef),
    [ANNOTATIONS.taints]: json(machine.taints),
    [ANNOTATIONS.description]: machine.description,
  } as Record<string, string>;
  const metadata = { name, namespace: machine.namespace, labels: machine.labels, annotations };
  return { metadata, spec: withPassthrough(spec, machine.spec) };
}

export function secretRefOf(name: string, { bmc, namespace }: DeclaredMachine): KubeObject["metadata"] {
  return { name: bmc?.secret ?? defaultSecretName(name), namespace: bmc?.secretNamespace ?? namespace };
}

/** A BMC Machine that already existed gets no defaults, as its owner may rely on IPMI. */
export function bmcManifest(
  name: string,
  machine: DeclaredMachine,
  withDefaults: boolean,
): BmcMachineObject | undefined {
  const { bmc, namespace } = machine;
  if (!bmc?.address && !bmc?.connection) return undefined;
  const address = bmc.address === undefined ? undefined : parseBmcAddress(bmc.address);
  const connection = {
    // Rufio requires this field and never reads it: it verifies no certificate.
    insecureTLS: true,
    ...(address && rufioConnection(address, bmc.systemName)),
    authSecretRef: bmc.secret || bmc.password ? secretRefOf(name, machine) : undefined,
  };
  const defaults = withDefaults && address?.protocol === "redfish" ? WITHOUT_IPMI : undefined;
  return {
    metadata: { name: bmcNameOf(name, machine) ?? name, namespace, labels: bmc.labels, annotations: bmc.annotations },
    spec: { connection: overlay(overlay(connection, defaults), bmc.connection) },
  };
}

export function secretManifest(name: string, machine: DeclaredMachine): SecretObject | undefined {
  const { username, password } = machine.bmc ?? {};
  if (!username || !password) return undefined;
  const data = {
    username: Buffer.from(username).toString("base64"),
    password: Buffer.from(password).toString("base64"),
  };
  return { metadata: secretRefOf(name, machine), data };
}
