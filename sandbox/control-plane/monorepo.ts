import { freePort, isListening, LOOPBACK } from "../ports";
import { allEnded } from "../wait";
import { hasStartedWorkers, InstallContext } from "./context";
import { createLoopbackPolicy, loopbackPolicyInEffect } from "./loopback-policy";
import { rufioEnvironment } from "./slow-ipmi";

const SWITCHES = { "tink-controller": "tink-controller", "tink-server": "tink-server", rufio: "rufio-controller" };
// By default the binary listens on the public address and serves DHCP.
const NEVER_ENABLED = ["smee", "tootles", "secondstar", "ui"];

async function start(context: InstallContext, binary: string, name: keyof typeof SWITCHES): Promise<void> {
  const command = [
    binary,
    `--backend-kube-config=${context.folder.path("kubeconfig")}`,
    `--bind-address=${LOOPBACK}`,
    `--public-ipv4=${LOOPBACK}`,
    `--http-port=${await freePort()}`,
    `--tink-server-bind-addr=${LOOPBACK}`,
    `--tink-server-bind-port=${context.grpcPort}`,
    "--tink-controller-enable-leader-election=false",
    "--rufio-controller-enable-leader-election=false",
    `--enable-crd-migrations=${name === "tink-controller"}`,
    ...NEVER_ENABLED.map((service) => `--enable-${service}=false`),
    ...Object.values(SWITCHES).map((service) => `--enable-${service}=${service === SWITCHES[name]}`),
  ];
  const isReady = name === "tink-server" ? () => isListening(context.grpcPort) : hasStartedWorkers;
  const env = name === "rufio" ? await rufioEnvironment(context) : {};
  await context.services.start(name, { command, env, isReady });
}

async function startController(context: InstallContext, binary: string): Promise<void> {
  await start(context, binary, "tink-controller");
  await context.controlPlane.crdsAreServed();
}

/** Runs a monorepo binary once for each service, so that Rufio can wait for its policy and each can be stopped. */
export async function installMonorepo(context: InstallContext, binary: string): Promise<void> {
  const { controlPlane } = context;
  await createLoopbackPolicy(controlPlane.api);
  await startController(context, binary);
  await loopbackPolicyInEffect(controlPlane.api);
  await allEnded([
    controlPlane.startControllerManager(),
    start(context, binary, "tink-server"),
    start(context, binary, "rufio"),
  ]);
}

/** The binary holds its own CRDs, and installs them as it starts. */
export async function installMonorepoCrds(context: InstallContext, binary: string): Promise<void> {
  await startController(context, binary);
  await context.services.stop("tink-controller");
}
