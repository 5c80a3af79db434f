import { JsonObject } from "../common/json";
import { Owner, sameStack, sameStackName } from "../common/owner";
import { Problem } from "../common/problems";
import { ownershipOf } from "../objects/ownership";
import { twinsOf } from "../objects/plan";
import { workflowName } from "../record/record";
import { Run } from "../record/schema";
import { viewWorkflow } from "../tinkerbell/generations";
import { interfacesOf, isNetbootOpen, macsOf, netbootInterfacesOf } from "../tinkerbell/hardware";
import { endpointOf, identitiesOf, KubeView, REHEARSAL_SUFFIX, workflowsFor } from "../tinkerbell/kube-view";
import { annotationOf, BmcMachineObject, HardwareObject, keyOf } from "../tinkerbell/kubernetes";
import { outlineOf, RunRequest, workerIdOf } from "./request";

type Finding = Pick<Problem, "field" | "message">;

/** The other machines that Rufio would take for this one. */
function sharersOf(kube: KubeView, hardware: HardwareObject, bmc: BmcMachineObject): HardwareObject[] {
  const systemOf = ({ spec }: BmcMachineObject): string | undefined =>
    spec?.connection?.providerOptions?.redfish?.systemName;
  const alike = kube
    .find("Machine", endpointOf(bmc))
    .filter((other) => !systemOf(bmc) || systemOf(other) === systemOf(bmc));
  const users = alike.flatMap((other) => kube.find("Hardware", `bmc ${keyOf(other)}`));
  // A machine that is being replaced may hand its BMC's address on.
  return users.filter((other) => keyOf(other) !== keyOf(hardware) && !ownershipOf(other)?.retired);
}

export function bmcProblems(kube: KubeView, hardware: HardwareObject, field: string): Finding[] {
  const name = hardware.spec?.bmcRef?.name;
  if (!name) return [{ field, message: "needs a BMC, and the Hardware has none. Give it a `bmc`, or boot it by hand" }];
  if (!kube.dialect) return [];
  const bmc = kube.get("Machine", hardware.metadata.namespace, name);
  const connection = bmc?.spec?.connection;
  if (!connection) return [{ field: "bmc", message: `the BMC Machine ${name} does not exist` }];
  if (connection.providerOptions?.rpc) return [];
  const [neighbour] = sharersOf(kube, hardware, bmc);
  if (neighbour) {
    const message = `${neighbour.metadata.name} has the same BMC. Rufio ignores the system's path, and would switch both: give each its system's Name`;
    return [{ field: "bmc.systemName", message }];
  }
  if (annotationOf(hardware, "sharedBmc") && !connection.providerOptions?.redfish?.systemName) {
    const message =
      "its address names one of several systems. Rufio ignores the system's path, and would switch them all: give the system's Name";
    return [{ field: "bmc.systemName", message }];
  }
  const { name: secretName = "", namespace = "" } = connection.authSecretRef ?? {};
  // A Secret elsewhere may be beyond our rights; Rufio's silence then tells.
  if (namespace && namespace !== hardware.metadata.namespace) return [];
  const secret = kube.get("Secret", namespace, secretName);
  const lack = secret ? ["username", "password"].find((key) => !secret.data?.[key]) : undefined;
  if (secret && !lack) return [];
  const fault = secret ? `has no key "${lack}"` : "does not exist";
  const message = `the BMC's Secret ${namespace}/${secretName} ${fault}, and Rufio would wait for it for ever. Create it, or give bmc.username and bmc.password`;
  return [{ field: "bmc.secret", message }];
}

function templateProblems(
  kube: KubeView,
  hardware: HardwareObject,
  { template, templateName, hardwareMap, boot }: RunRequest,
): Finding[] {
  const field = "template";
  if (!template) {
    const message = `there is no Template ${templateName} in namespace ${hardware.metadata.namespace}`;
    return kube.dialect ? [{ field, message }] : [];
  }
  const { errors, workers } = outlineOf(template);
  const ids = kube.dialect && !kube.dialect.bootsWithAgentID && boot.mode ? macsOf(hardware) : identitiesOf(hardware);
  const strangers = workers.flatMap((source, index): Finding[] => {
    if (source.from === "expression") return [];
    const worker = source.from === "literal" ? source.value : hardwareMap[source.key];
    if (worker !== undefined && ids.includes(worker)) return [];
    const message =
      `${describeTask(index)}'s worker ${worker === undefined ? "is not set" : "is not this machine"}, and Tinkerbell goes by ` +
      `that alone. It must be ${workerIdOf(kube, hardware) ?? "the machine's MAC"}`;
    return [{ field: source.from === "literal" ? field : `hardwareMap.${source.key}`, message }];
  });
  return [...errors.map(({ message }) => ({ field, message })), ...strangers];
}

export const describeTask = (index: number): string => (index === 0 ? "the first task" : `task ${index + 1}`);

function bootProblems(kube: KubeView, hardware: HardwareObject, { boot, byController, byHand }: RunRequest): Finding[] {
  const { dialect } = kube;
  const findings: Finding[] = [];
  const add = (field: string, message: string): number => findings.push({ field, message });
  if (boot.mode ?? boot.fromDisk) {
    const option = boot.mode === "netboot" ? "oneTimeNetboot" : boot.mode ? "bootMode" : "bootFromDisk";
    findings.push(...bmcProblems(kube, hardware, `bootOptions.${option}`));
  }
  if (boot.toggle && netbootInterfacesOf(hardware).length === 0) {
    add("bootOptions.toggleAllowNetboot", "no interface of the Hardware may netboot");
  }
  if (boot.mode === "netboot" && !byHand && !boot.toggle && !isNetbootOpen(hardware)) {
    add(
      "bootOptions.oneTimeNetboot",
      "netboot is closed, so the machine would only restart. Set toggleAllowNetboot, or allowPXE on the Hardware",
    );
  }
  if (dialect && [...(boot.preparing ?? []), ...(boot.post ?? [])].some((action) => !dialect.bmcAction(action))) {
    add("bootOptions.custombootConfig", "this cluster's Rufio cannot set a persistent boot device");
  }
  if (byController && boot.toggle && interfacesOf(hardware).some((nic) => !nic.netboot)) {
    add(
      "drivenBy",
      "an interface without a `netboot` block crashes the controller's toggle. Add one, or let the provider drive",
    );
  }
  return findings;
}

/** Without its user data, a machine would be installed with no way to log in. */
function unreadData(hardware: HardwareObject, { template }: RunRequest): Finding[] {
  if (!template?.spec?.data?.includes(".cloud_user_data")) return [];
  const given: JsonObject = { userData: hardware.spec?.userData, networkData: annotationOf(hardware, "networkData") };
  const message =
    "is in a Secret that the inventory's files lack. Add it to them, or give the text in `defaults` or `overrides`";
  return (annotationOf(hardware, "unread")?.split(",") ?? [])
    .filter((field) => !given[field])
    .map((field) => ({ field, message }));
}

export function tooOldForController(label: string): string {
  return `${label} cannot drive these boot options. Upgrade it (see TinkerbellUpgrade), or leave \`drivenBy\` out`;
}

/** What Tinkerbell and Rufio would get wrong, or wait for without end. */
export function preflight(
  kube: KubeView,
  { owner, run }: { owner: Owner; run?: Run },
  hardware: HardwareObject,
  request: RunRequest,
  upgradeIsDue: boolean = false,
): Problem[] {
  const { dialect } = kube;
  const findings = [
    ...templateProblems(kube, hardware, request),
    ...bootProblems(kube, hardware, request),
    ...unreadData(hardware, request),
  ];
  if (request.byController && dialect && !dialect.bootOptions(request.boot) && !upgradeIsDue) {
    findings.push({ field: "drivenBy", message: tooOldForController(dialect.generation.label) });
  }
  for (const twin of twinsOf(kube, hardware)) {
    findings.push({
      message: `Hardware ${keyOf(twin)} has one of its MACs, and Smee answers neither of two. Remove one`,
    });
  }
  for (const workflow of workflowsFor(kube, hardware)) {
    const { name } = workflow.metadata;
    const runBy = annotationOf(workflow, "runBy");
    const isOurs =
      runBy &&
      (sameStackName(runBy, owner) ||
        sameStack(runBy, owner) ||
        name.endsWith(REHEARSAL_SUFFIX) ||
        (run && name === workflowName(run)));
    if (isOurs || viewWorkflow(workflow).stage === "ended") continue;
    findings.push({
      message: `Workflow ${keyOf(workflow)} is not ours and has not finished. Wait for it, or delete it`,
    });
  }
  return findings.map((finding) => ({ subject: hardware.metadata.name, ...finding }));
}
