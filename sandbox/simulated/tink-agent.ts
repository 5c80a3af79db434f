import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../control-plane/api";
import { Facts } from "../rack/facts";
import { Action } from "./disk";
import { Protocol, SETTLE_MS } from "./workflow-service";

const STATE = { running: 2, failure: 3, timeout: 4, success: 5 };
const NEXT_ACTION = { name: "GetAction", request: "Request", response: "Step" };

const MESSAGES = `
  message Nothing {}
  message Request { optional string agent = 1; optional Attributes attributes = 2; }
  message Attributes {
    optional Cpu cpu = 1; optional Memory memory = 2; repeated Disk disks = 3; repeated Nic nics = 4;
    optional Bios bios = 8; optional Product product = 10;
  }
  message Cpu { optional uint32 cores = 1; optional uint32 threads = 2; repeated Socket sockets = 3; }
  message Socket {
    optional uint32 id = 1; optional uint32 cores = 2; optional uint32 threads = 3; optional string vendor = 4;
    optional string model = 5;
  }
  message Memory { optional string total = 1; optional string usable = 2; }
  message Disk {
    optional string name = 1; optional string controller = 2; optional string media = 3; optional string size = 4;
    optional string vendor = 6; optional string model = 7; optional string wwn = 8; optional string serial = 9;
  }
  message Nic { optional string name = 1; optional string mac = 2; optional string speed = 3; }
  message Bios { optional string vendor = 1; optional string version = 2; }
  message Product { optional string name = 1; optional string vendor = 2; optional string serial = 3; }
  message Step {
    optional string workflow = 1; optional string task = 2; optional string id = 4; optional string name = 5;
    optional string image = 6; optional int64 timeout = 7; repeated string command = 8;
    repeated string environment = 10;
  }
  message Time { optional int64 seconds = 1; }
  message Note { optional string text = 1; }
  message Report {
    optional string workflow = 1; optional string agent = 2; optional string task = 3; optional string id = 4;
    optional string name = 5; optional int32 state = 6; optional Time start = 7; optional Time stop = 8;
    optional string duration = 9; optional Note note = 10;
  }`;

interface Step extends Omit<Action, "isFirst" | "isLast"> {
  workflow: string;
  task: string;
  id: string;
}

/** The protocol of the monorepo's tink-agent. */
export function tinkAgent(api: Api): Protocol {
  // The protocol does not say where in its Workflow an action stands.
  async function positionOf(step: Step): Promise<Pick<Action, "isFirst" | "isLast">> {
    const [namespace, name] = step.workflow.split("/");
    const path = `/apis/tinkerbell.org/v1alpha1/namespaces/${namespace}/workflows/${name}`;
    const { status } = await api.request<{ status: { tasks: { actions: { id: string }[] }[] } }>("GET", path);
    const actions = status.tasks.flatMap((task) => task.actions);
    return { isFirst: actions[0]?.id === step.id, isLast: actions.at(-1)?.id === step.id };
  }

  return {
    messages: MESSAGES,
    session(service, machine, agent, inInstaller) {
      const request = { agent, attributes: attributesOf(machine.facts) };
      return async () => {
        for (;;) {
          const [step] = await service.call<Step>(NEXT_ACTION, request, inInstaller);
          if (!step) return;
          const position = await positionOf(step);
          const subject = { ...step, agent };
          await service.report({ ...subject, state: STATE.running }, inInstaller);
          const start = Date.now();
          const outcome = await machine.perform({ ...step, ...position }, inInstaller);
          const stop = Date.now();
          const timing = { start: timeOf(start), stop: timeOf(stop), duration: `${stop - start}ms` };
          await service.report({ ...subject, ...timing, state: STATE[outcome], note: { text: outcome } }, inInstaller);
          await sleep(SETTLE_MS);
        }
      };
    },
  };
}

function timeOf(milliseconds: number): { seconds: number } {
  return { seconds: Math.floor(milliseconds / 1000) };
}

/** The real agent counts in powers of 1024 and rounds up. */
function sizeOf(bytes: number): string {
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${Math.ceil(bytes / 1024 ** power)}${["B", "KB", "MB", "GB", "TB"][power]}`;
}

function attributesOf({ cpu, memory, drives, manufacturer: vendor, ...facts }: Facts): object {
  const total = sizeOf(memory.modules * memory.gibibytesEach * 2 ** 30);
  const socket = { cores: cpu.coresEach, threads: cpu.threadsEach, vendor: cpu.vendor, model: cpu.model };
  return {
    cpu: {
      cores: cpu.sockets * cpu.coresEach,
      threads: cpu.sockets * cpu.threadsEach,
      sockets: Array.from({ length: cpu.sockets }, (_, id) => ({ id, ...socket })),
    },
    memory: { total, usable: total },
    disks: drives.map((drive) => ({
      ...drive,
      vendor,
      name: drive.device.replace("/dev/", ""),
      controller: drive.protocol === "NVMe" ? "NVMe" : "SCSI",
      size: sizeOf(drive.bytes),
      wwn: `${drive.protocol === "NVMe" ? "eui." : "0x"}${drive.identifier}`,
    })),
    nics: [{ name: "eth0", mac: facts.macs[0], speed: `${facts.nicMegabits}Mb/s` }],
    bios: { vendor, version: facts.biosVersion },
    product: { name: facts.model, vendor, serial: facts.serial },
  };
}
