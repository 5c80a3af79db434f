import { readFileSync } from "node:fs";
import { Folder } from "../folder";
import { Bmc } from "./bmc";
import { BmcNetwork, BmcPort } from "./bmc-network";
import { amountOf, Fault } from "./faults";
import { MachineEntry, writeInventory } from "./inventory-files";
import { Machine } from "./machine";

interface Slot {
  machine: Machine;
  bmc: Bmc;
  port: BmcPort;
}

/** The machines of one sandbox by name, each behind its BMC. */
export class Rack {
  private readonly slots = new Map<string, Slot>();

  /** Gives each machine a BMC, writes the inventory files, and returns the content of `machines.json`. */
  async fill(folder: Folder, machines: Machine[]): Promise<Record<string, MachineEntry>> {
    // The API server has made itself a certificate for 127.0.0.1, which suits a BMC as well.
    const network = new BmcNetwork({
      cert: readFileSync(folder.path("pki", "apiserver.crt")),
      key: readFileSync(folder.path("pki", "apiserver.key")),
    });
    for (const machine of machines) {
      const bmc = new Bmc(machine);
      this.slots.set(machine.facts.name, { machine, bmc, port: await network.attach(bmc) });
    }
    const racked = [...this.slots.values()].map(({ machine, port }) => ({ ...machine.facts, bmcPort: port.number }));
    return writeInventory(folder, racked);
  }

  machine(name: string): Machine {
    return this.slot(name).machine;
  }

  async fault(name: string, kind: Fault, amount?: number): Promise<void> {
    const { machine, bmc, port } = this.slot(name);
    const applied = machine.setFault(kind, amountOf(kind, amount));
    if (kind === "bmc-down") port.close();
    if (kind === "bmc-flaky") bmc.restartFlakiness();
    await Promise.all([applied, kind === "none" && port.reopen()]);
  }

  reset(name: string): Promise<void> {
    const { machine, bmc } = this.slot(name);
    bmc.cancelPowerOff();
    machine.reset();
    return this.fault(name, "none");
  }

  close(): void {
    for (const { machine, bmc, port } of this.slots.values()) {
      bmc.cancelPowerOff();
      machine.unplug();
      port.close();
    }
  }

  private slot(name: string): Slot {
    const slot = this.slots.get(name);
    if (slot) return slot;
    throw new Error(`There is no machine "${name}". This sandbox has node-1 to node-${this.slots.size}.`);
  }
}
