import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, isListening, LOOPBACK } from "../ports";
import { Launch } from "../services";
import { IMAGES, TINK_VERSIONS, tinkTools } from "../tools/tinkerbell";
import { allEnded, messageOf } from "../wait";
import { hasStartedWorkers, InstallContext } from "./context";

export const NO_LISTENERS = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];

type Program = keyof typeof IMAGES;

interface Pod {
  metadata: { name: string; namespace: string; uid: string };
  spec: { serviceAccountName?: string; containers: { name: string; image: string; args?: string[] }[] };
  status: { conditions?: { type: string; status: string }[] };
}

const BUSY_POLL_MS = 50;
const IDLE_POLL_MS = 500;

/**
 * Stands in for a node: runs the real tink program that a Pod's image names, and reports on the Pod. Kubernetes' own
 * controllers do the rest of a rollout. A new Pod takes the place of its program's process, on the same port.
 */
export class Kubelet {
  /** Aborted, with the reason, when a program fails to start. */
  readonly crashed = new AbortController();
  private readonly seen = new Set<string>();
  private readonly podOf = new Map<Program, string>();

  constructor(private readonly context: InstallContext) {}

  run(): void {
    void (async () => {
      while (!this.context.stopped.aborted) {
        // The API server may be down on purpose; the next pass catches up.
        await this.reconcile().catch(() => undefined);
        await sleep(this.seen.size < Object.keys(IMAGES).length ? BUSY_POLL_MS : IDLE_POLL_MS);
      }
    })();
  }

  private async reconcile(): Promise<void> {
    const { items } = await this.context.controlPlane.api.request<{ items: Pod[] }>("GET", "/api/v1/pods");
    const programs = Object.keys(IMAGES) as Program[];
    await allEnded(programs.map((program) => this.reconcileProgram(program, items)));
  }

  private async reconcileProgram(program: Program, allPods: Pod[]): Promise<void> {
    const { services } = this.context;
    const pods = allPods.filter((pod) => imageOf(pod).name === IMAGES[program]);
    const arrival = pods.find((pod) => !this.seen.has(pod.metadata.uid));
    if (arrival) await this.admit(program, arrival);

    const current = pods.find((pod) => pod.metadata.uid === this.podOf.get(program));
    if (!current) {
      if (this.podOf.delete(program)) await services.stop(program);
    } else if (isMarkedReady(current) !== services.isReady(program)) {
      await this.report(current, services.isReady(program) ? undefined : { reason: "CrashLoopBackOff" });
    }
  }

  private async admit(program: Program, pod: Pod): Promise<void> {
    this.seen.add(pod.metadata.uid);
    const { tag } = imageOf(pod);
    if (!TINK_VERSIONS.includes(tag)) {
      const message = `The sandbox has tink ${TINK_VERSIONS.join(" and ")}, not ${tag}`;
      return this.report(pod, { reason: "ErrImagePull", message });
    }
    try {
      await this.context.services.start(program, await this.launchOf(program, pod));
      this.podOf.set(program, pod.metadata.uid);
    } catch (error) {
      if (this.context.stopped.aborted) return;
      this.crashed.abort(error);
      await this.report(pod, { reason: "CrashLoopBackOff", message: messageOf(error) });
    }
  }

  private async launchOf(program: Program, pod: Pod): Promise<Launch> {
    const { controlPlane, grpcPort, log } = this.context;
    const kubeconfig = await controlPlane.kubeconfigFor(
      pod.metadata.namespace,
      pod.spec.serviceAccountName ?? "default",
    );
    // Only the Pod's namespace arguments are passed on: others could open a port beyond loopback.
    const scope = (pod.spec.containers[0]?.args ?? []).filter((arg) => /^--(kube-)?namespace=/.test(arg));
    const command = [join(await tinkTools(imageOf(pod).tag, log), program), `--kubeconfig=${kubeconfig}`, ...scope];
    if (program === "tink-controller") {
      // v0.12.2's controller ignores --kubeconfig, and reads only the variable.
      return { command: [...command, ...NO_LISTENERS], env: { KUBECONFIG: kubeconfig }, isReady: hasStartedWorkers };
    }
    const listeners = [`--grpc-authority=${LOOPBACK}:${grpcPort}`, `--http-authority=${LOOPBACK}:${await freePort()}`];
    return { command: [...command, ...listeners], isReady: () => isListening(grpcPort) };
  }

  private async report(pod: Pod, waiting?: { reason: string; message?: string }): Promise<void> {
    const now = new Date().toISOString();
    const ready = waiting === undefined;
    const state = ready ? { running: { startedAt: now } } : { waiting };
    const status = {
      phase: ready || isMarkedReady(pod) ? "Running" : undefined,
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: now }],
      containerStatuses: pod.spec.containers.map(({ name, image }) => ({ name, image, ready, state })),
    };
    const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}/status`;
    await this.context.controlPlane.api.request("PATCH", path, { status });
  }
}

function imageOf(pod: Pod): { name: string; tag: string } {
  const [name = "", tag = "latest"] = pod.spec.containers[0]?.image.split("/").at(-1)?.split(":") ?? [];
  return { name, tag };
}

function isMarkedReady(pod: Pod): boolean {
  return pod.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
