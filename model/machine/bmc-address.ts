import { JsonObject } from "../common/json";

export interface BmcAddress {
  protocol: "ipmi" | "redfish";
  /** An IPv6 address has no brackets here. */
  host: string;
  port: number;
  /** Redfish only: whether it is reached over HTTPS. */
  tls: boolean;
  /** Redfish only: such as `/redfish/v1/Systems/1`. */
  systemPath?: string;
  /** The scheme without its transport, such as `libvirt` or `idrac-virtualmedia`. */
  driver: string;
}

const IPMI_DRIVERS = ["ipmi", "libvirt"];
const REDFISH_DRIVER = /^(redfish(-virtualmedia|-uefihttp)?|(ilo5|idrac)-(redfish|virtualmedia))$/;

export const BMC_ADDRESS_FORMS =
  "a BMC address: host, host:port, ipmi://host[:port] or redfish[+http]://host[:port][/redfish/v1/Systems/<id>], " +
  "with no credentials in it";

/** Reads an address as Metal3 does, or returns nothing. */
export function parseBmcAddress(address: string): BmcAddress | undefined {
  const bareIPv6 = /^[0-9a-f:]+$/i.test(address) && address.split(":").length > 2;
  const whole = address.includes("://") ? address : `ipmi://${bareIPv6 ? `[${address}]` : address}`;
  if (!URL.canParse(whole)) return undefined;
  const url = new URL(whole);
  const [driver = "", transport] = url.protocol.slice(0, -1).split("+");
  const host = url.hostname.replace(/^\[|\]$/g, "").toLowerCase();
  const mistypedIPv4 = /^[\d.]+$/.test(host) && !/^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/.test(host);
  if (!/^[a-z0-9:][a-z0-9.:-]*$/.test(host) || mistypedIPv4 || url.username || url.password) return undefined;
  const path = url.pathname.replace(/\/+$/, "");
  if (IPMI_DRIVERS.includes(driver) && transport === undefined && path === "") {
    return { protocol: "ipmi", driver, host, port: Number(url.port || 623), tls: false };
  }
  if (!REDFISH_DRIVER.test(driver) || ![undefined, "http", "https"].includes(transport)) return undefined;
  const tls = transport !== "http";
  const systemPath = ["", "/redfish/v1"].includes(path) ? undefined : path;
  return { protocol: "redfish", driver, host, port: Number(url.port || (tls ? 443 : 80)), tls, systemPath };
}

/** Whether the address names a system other than the BMC's first, such as `/Systems/2` or `/Systems/Node3`. */
export function namesLaterSystem(address: string = ""): boolean {
  return /\/Systems\/(System\.Embedded\.|Node|Blade)?([2-9]|[1-9]\d)\/*$/i.test(address);
}

export function urlHost({ host }: BmcAddress): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** Rufio's `connection` for an address. It reads only the ports under `providerOptions`, and no system id. */
export function rufioConnection(address: BmcAddress, systemName?: string): JsonObject {
  const { port } = address;
  if (address.protocol === "ipmi") {
    return { host: urlHost(address), providerOptions: { preferredOrder: ["ipmitool"], ipmitool: { port } } };
  }
  return {
    host: address.tls ? urlHost(address) : `http://${urlHost(address)}`,
    providerOptions: { preferredOrder: ["gofish"], redfish: { port, systemName } },
  };
}

/**
 * Rufio opens every driver for each Task and waits for the slowest, which is ipmitool where IPMI is turned off. No
 * setting turns a driver off, but ipmitool exits at once on a cipher suite that it does not know.
 */
export const WITHOUT_IPMI = { providerOptions: { ipmitool: { cipherSuite: "none" } } };
