import { isIPv4 } from "node:net";
import pLimit from "p-limit";
import { BootServer, HardwareInterface } from "../rack/boot-server";
import { Services } from "../services";
import { scriptUrlOf } from "./netboot";
import { BRIDGE, NETWORK } from "./network";
import { tool } from "./requirements";

/** The DHCP half of Smee, in reservation mode: dnsmasq answers only what a Hardware reserves. Its DNS knows no name. */
export class Dhcp {
  private readonly oneAtATime = pLimit(1);
  private running = "";

  constructor(
    private readonly bootServer: BootServer,
    private readonly services: Services,
  ) {}

  /** Reads the Hardware, and restarts dnsmasq if a reservation has changed. */
  refresh(): Promise<void> {
    return this.oneAtATime(async () => {
      const command = [
        tool("dnsmasq"),
        ...["--no-daemon", "--conf-file=/dev/null", "--leasefile-ro", "--no-resolv", "--no-hosts", "--no-ping"],
        ...[`--interface=${BRIDGE}`, `--dhcp-range=${NETWORK.cidr.split("/")[0]},static`, "--dhcp-authoritative"],
        ...reservationsOf(await this.bootServer.interfaces()),
      ];
      if (command.join() === this.running) return;
      await this.services.start("dnsmasq", { command, isReady: async (output) => output().includes("started") });
      this.running = command.join();
    });
  }
}

function reservationsOf(interfaces: HardwareInterface[]): string[] {
  return interfaces.flatMap(({ dhcp: { mac, ip, name_servers = [] } = {}, netboot }, index) => {
    const isOnlyOne = interfaces.filter(({ dhcp }) => dhcp?.mac === mac).length === 1;
    if (!mac || !ip?.address || !netboot || !isOnlyOne) return [];
    // With no value, dnsmasq leaves an option out instead of naming itself.
    const option = (name: string, values: string[]): string =>
      [`--dhcp-option=tag:nic${index}`, `option:${name}`, ...values.filter((value) => isIPv4(value))].join();
    return isIPv4(ip.address) && /^([0-9a-f]{2}:){5}[0-9a-f]{2}$/.test(mac)
      ? [
          `--dhcp-host=${mac},set:nic${index},${ip.address}`,
          `--dhcp-boot=tag:nic${index},${scriptUrlOf(mac)}`,
          option("router", [ip.gateway ?? ""]),
          option("dns-server", name_servers),
        ]
      : [];
  });
}
