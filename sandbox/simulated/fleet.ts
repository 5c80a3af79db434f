import { createServer } from "node:net";
import { InstallContext } from "../control-plane/context";
import { listenOnFreePort } from "../ports";
import { BootServer } from "../rack/boot-server";
import { EventLog } from "../rack/events";
import { factsOf } from "../rack/facts";
import { SimulatedMachine, Simulation } from "./machine";
import { modelOf } from "./models";
import { SshPort } from "./ssh-port";
import { tinkAgent } from "./tink-agent";
import { tinkWorker } from "./tink-worker";
import { WorkflowService } from "./workflow-service";

export interface FleetOptions {
  machines: number;
  actionTime: number;
  isMonorepo: boolean;
}

/** Makes the simulated machines, switched off. A change to the simulation's `actionTime` reaches them all. */
export async function simulateMachines(
  { controlPlane: { api }, grpcPort, onStop }: InstallContext,
  events: EventLog,
  options: FleetOptions,
): Promise<{ machines: SimulatedMachine[]; simulation: Simulation }> {
  const workflowService = new WorkflowService(grpcPort, options.isMonorepo ? tinkAgent(api) : tinkWorker);
  // All sandboxes use the same addresses. Holding our SSH port's number on 127.0.0.1 keeps the others from choosing it.
  const reservation = createServer((socket) => socket.destroy());
  const sshPort = await listenOnFreePort(reservation);
  onStop(() => {
    reservation.close();
    workflowService.close();
  });
  const simulation: Simulation = {
    events,
    bootServer: new BootServer(api),
    actionTime: options.actionTime,
    runWorker: (...args) => workflowService.runWorker(...args),
  };
  const network = { cidr: "127.1.0.0/16", gateway: "127.1.0.1", sshPort };
  const machines = Array.from({ length: options.machines }, (_, index) => {
    const facts = factsOf(index + 1, modelOf(index + 1), network);
    return new SimulatedMachine(facts, simulation, new SshPort(facts.ip, sshPort));
  });
  return { machines, simulation };
}
