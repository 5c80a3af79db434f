import { parseJson } from "../common/json";
import { refuse } from "../common/problems";
import { taint, Taint } from "../common/values";
import { annotationOf, HardwareInterface, HardwareObject } from "./kubernetes";

const CLUSTER_API_OWNER = "v1alpha1.tinkerbell.org/ownerName";

export function interfacesOf(hardware: HardwareObject): HardwareInterface[] {
  return hardware.spec?.interfaces ?? [];
}

export function macsOf(hardware: HardwareObject): string[] {
  return interfacesOf(hardware).flatMap((nic) => nic.dhcp?.mac || []);
}

export function addressesOf(hardware: HardwareObject): string[] {
  return interfacesOf(hardware).flatMap((nic) => nic.dhcp?.ip?.address || []);
}

/** The interfaces that may netboot: those declared so, or on Hardware made elsewhere, those that Smee answers. */
export function netbootInterfacesOf(hardware: HardwareObject): HardwareInterface[] {
  const declared = annotationOf(hardware, "netboot")?.split(",");
  const nics = interfacesOf(hardware).filter((nic) => nic.dhcp?.mac);
  return nics.filter((nic) => (declared ? declared.includes(nic.dhcp?.mac ?? "") : nic.netboot));
}

export function bootInterfaceOf(hardware: HardwareObject): HardwareInterface | undefined {
  const nics = netbootInterfacesOf(hardware);
  return nics.find((nic) => nic.netboot?.allowPXE) ?? nics[0] ?? interfacesOf(hardware)[0];
}

export function addressOf(hardware: HardwareObject): string | undefined {
  return bootInterfaceOf(hardware)?.dhcp?.ip?.address ?? addressesOf(hardware)[0];
}

/** Undefined unless a port was given, so that callers can tell an explicit 22 from the default. */
export function sshPortOf(hardware: HardwareObject): number | undefined {
  const port = Number(annotationOf(hardware, "sshPort"));
  return Number.isInteger(port) && port >= 1 && port <= 65_535 ? port : undefined;
}

export function hostnameOf(hardware: HardwareObject): string {
  const named = hardware.spec?.metadata?.instance?.hostname || bootInterfaceOf(hardware)?.dhcp?.hostname;
  return named || hardware.metadata.name;
}

export function isNetbootOpen(hardware: HardwareObject): boolean {
  return interfacesOf(hardware).some((nic) => nic.netboot?.allowPXE);
}

/** Opens the interfaces that may netboot, or closes all: upstream's controller opens every one. */
export function withNetboot(hardware: HardwareObject, open: boolean): HardwareObject {
  const mayOpen = netbootInterfacesOf(hardware);
  const interfaces = interfacesOf(hardware).map((nic) =>
    (open ? mayOpen.includes(nic) : nic.netboot?.allowPXE)
      ? { ...nic, netboot: { ...nic.netboot, allowPXE: open } }
      : nic,
  );
  return { ...hardware, spec: { ...hardware.spec, interfaces } };
}

export function bootsWithUefi(hardware: HardwareObject): boolean {
  return interfacesOf(hardware).some((nic) => nic.dhcp?.uefi);
}

export function clusterApiOwnerOf(hardware: HardwareObject): string | undefined {
  return hardware.metadata.labels?.[CLUSTER_API_OWNER];
}

export function taintsOf(hardware: HardwareObject): Taint[] {
  return (
    parseJson(annotationOf(hardware, "taints") ?? "[]", taint.array()) ??
    refuse({
      subject: hardware.metadata.name,
      field: "taints",
      message: "the annotation on its Hardware cannot be read",
    })
  );
}
