import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { Server } from "node:net";
import { join } from "node:path";
import { run } from "../child";
import { InstallContext } from "../control-plane/context";
import { listen, listenOnFreePort } from "../ports";
import { BootServer } from "../rack/boot-server";
import { EventLog } from "../rack/events";
import { Facts, factsOf } from "../rack/facts";
import { Log } from "../tools/cache";
import { allEnded } from "../wait";
import { actionImages, registryServer } from "./action-images";
import { CLOUD_IMAGE, cloudImage, SSH_USER } from "./cloud-image";
import { Dhcp } from "./dhcp";
import { installer } from "./installer";
import { VirtualMachine, VM_MODEL } from "./machine";
import { GRPC_PORT, grpcRelay, NETBOOT_PORT, netbootServer } from "./netboot";
import { GATEWAY, NETWORK } from "./network";
import { chooseAccelerator } from "./qemu";
import { tool } from "./requirements";
import { fileServer } from "./web";

/** The content of `vm.json`: what a program needs to install a virtual machine. */
export interface VmSettings {
  image: { url: string; checksum: string };
  /** Holds the images of the actions. */
  registry: string;
  /** The user who gets the SSH keys on that image. */
  sshUser: string;
}

/** The folders of what the lab serves. */
export interface LabImages {
  installer: string;
  cloud: string;
  actions: string;
}

const REGISTRY_PORT = 5000;

export function vmFacts(count: number): Facts[] {
  return Array.from({ length: count }, (_, index) => factsOf(index + 1, VM_MODEL, NETWORK));
}

/** Builds the images that are not in the cache. It needs the package registries, so call it outside the namespace. */
export async function labImages(log: Log): Promise<LabImages> {
  const builds = [installer(log), cloudImage(log), actionImages(log)] as const;
  await allEnded([...builds]);
  return { installer: await builds[0], cloud: await builds[1], actions: await builds[2] };
}

/** Makes the virtual machines, switched off, and starts what they need on their network. */
export async function startLab(
  { controlPlane, services, folder, grpcPort, log, onStop }: InstallContext,
  events: EventLog,
  count: number,
): Promise<{ machines: VirtualMachine[]; settings: VmSettings }> {
  const [images, accelerator] = await Promise.all([labImages(log), chooseAccelerator()]);
  log(accelerator === "kvm" ? "The machines use KVM" : "KVM does not work here, so the machines are emulated");
  const bootServer = new BootServer(controlPlane.api);
  const dhcp = new Dhcp(bootServer, services);
  await dhcp.refresh();
  const machines = vmFacts(count).map((facts) => new VirtualMachine(facts, { folder, events, dhcp, accelerator }));
  for (const machine of machines) {
    onStop(() => machine.close());
    await listenOnFreePort(machine.console.server);
  }

  const onNetboot = (mac: string): void => machines.find(({ facts }) => facts.macs.includes(mac))?.record("netboot");
  const servers: [number, Server][] = [
    [80, fileServer(folder.path("www"))],
    [REGISTRY_PORT, registryServer(images.actions)],
    [NETBOOT_PORT, netbootServer(images.installer, bootServer, onNetboot)],
    [GRPC_PORT, grpcRelay(grpcPort)],
  ];
  for (const [port, server] of servers) {
    onStop(() => server.close());
    await listen(server, port, GATEWAY);
  }

  mkdirSync(folder.path("www"), { recursive: true });
  rmSync(folder.path("www", CLOUD_IMAGE), { force: true });
  symlinkSync(join(images.cloud, CLOUD_IMAGE), folder.path("www", CLOUD_IMAGE));
  await run([tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "sandbox", "-f", folder.path("pki", "ssh")]);
  const [checksum = ""] = readFileSync(join(images.cloud, "SHA256SUMS"), "utf8").split(" ");
  const image = { url: `http://${GATEWAY}/${CLOUD_IMAGE}`, checksum };
  const settings = { image, registry: `${GATEWAY}:${REGISTRY_PORT}`, sshUser: SSH_USER };
  writeFileSync(folder.path("vm.json"), `${JSON.stringify(settings, null, 2)}\n`);
  return { machines, settings };
}
