import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { Api } from "../cluster/api";
import { Folder } from "../folder";
import { listenOnFreePort } from "../ports";
import { Bmc } from "./bmc";
import { BmcNetwork, BmcPort } from "./bmc-network";
import { BootAnswer, BootServer } from "./boot-server";
import { factsOf } from "./facts";
import { amountOf, Fault } from "./faults";
import { MachineEntry, writeInventory } from "./inventory-files";
import { EventName, Machine, Surroundings } from "./machine";
import { SshPort } from "./ssh-port";
import { WorkflowService } from "./workflow-service";

export interface MachineEvent {
  /** ISO 8601, with milliseconds. */
  time: string;
  machine: string;
  event: EventName;
  detail: string;
}

interface Slot {
  machine: Machine;
  bmc: Bmc;
  port: BmcPort;
}

/** The simulated machines of one sandbox, and the log of what happened to them. */
export class Rack implements Surroundings {
  readonly events: MachineEvent[] = [];
  private readonly slots = new Map<string, Slot>();
  private readonly bootServer: BootServer;
  /** All sandboxes use the same addresses. Holding our SSH port's number on 127.0.0.1 keeps the others off it. */
  private readonly sshReservation = createServer((socket) => socket.destroy());

  constructor(
    private readonly folder: Folder,
    api: Api,
    private readonly workflowService: WorkflowService,
    public actionTime: number,
  ) {
    this.bootServer = new BootServer(api);
  }

  async fill(count: number): Promise<Record<string, MachineEntry>> {
    writeFileSync(this.folder.path("events.jsonl"), "");
    // The API server has made itself a certificate for 127.0.0.1, which suits a BMC as well.
    const network = new BmcNetwork({
      cert: readFileSync(this.folder.path("pki", "apiserver.crt")),
      key: readFileSync(this.folder.path("pki", "apiserver.key")),
    });
    const sshPort = await listenOnFreePort(this.sshReservation);
    for (let number = 1; number <= count; number++) {
      const facts = factsOf(number);
      const machine = new Machine(facts, this, new SshPort(facts.ip, sshPort));
      const bmc = new Bmc(machine);
      this.slots.set(machine.facts.name, { machine, bmc, port: await network.attach(bmc) });
    }
    const racked = [...this.slots.values()].map(({ machine, port }) => ({
      ...machine.facts,
      bmcPort: port.number,
      sshPort,
    }));
    return writeInventory(this.folder, racked);
  }

  machine(name: string): Machine {
    return this.slot(name).machine;
  }

  /** Faults add up until `none` clears them. `in-installer` and `serving` only move the machine there. */
  fault(name: string, kind: Fault, amount?: number): Promise<void> {
    const checkedAmount = amountOf(kind, amount);
    const { machine, bmc, port } = this.slot(name);
    if (kind === "in-installer") return machine.placeInInstaller();
    if (kind === "serving") return machine.placeInService();
    if (kind === "none") {
      machine.faults.clear();
      return port.reopen().then(() => machine.updateSsh());
    }
    machine.faults.set(kind, checkedAmount);
    if (kind === "bmc-down") port.close();
    if (kind === "bmc-flaky") bmc.restartFlakiness();
    return machine.updateSsh();
  }

  reset(name: string): Promise<void> {
    const { machine, bmc } = this.slot(name);
    bmc.cancelPowerOff();
    machine.reset();
    return this.fault(name, "none");
  }

  record(machine: string, event: EventName, detail: string): void {
    const entry = { time: new Date().toISOString(), machine, event, detail };
    this.events.push(entry);
    appendFileSync(this.folder.path("events.jsonl"), `${JSON.stringify(entry)}\n`);
  }

  askBootServer(mac: string): Promise<BootAnswer> {
    return this.bootServer.answer(mac);
  }

  runWorker(machine: Machine, workerId: string, powered: AbortSignal): Promise<void> {
    return this.workflowService.runWorker(machine, workerId, powered);
  }

  close(): void {
    for (const { machine, bmc, port } of this.slots.values()) {
      bmc.cancelPowerOff();
      machine.unplug();
      port.close();
    }
    this.sshReservation.close();
    this.workflowService.close();
  }

  private slot(name: string): Slot {
    const slot = this.slots.get(name);
    if (slot) return slot;
    throw new Error(`There is no machine "${name}". This sandbox has node-1 to node-${this.slots.size}.`);
  }
}
