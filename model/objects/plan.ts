import { describeOwner, isNamesake, Owner, sameStack, sameStackName, stackIdOf } from "../common/owner";
import { Problem } from "../common/problems";
import {
  bmcManifest,
  bmcNameOf,
  DeclaredMachine,
  hardwareManifest,
  LEASE_SECONDS,
  secretManifest,
} from "../machine/manifests";
import { recordOf } from "../record/record";
import { addressesOf, interfacesOf, macsOf, withNetboot } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import {
  annotated,
  annotationOf,
  HardwareObject,
  keyOf,
  Kind,
  KubeObject,
  SecretObject,
} from "../tinkerbell/kubernetes";
import { Disks, disksToRemember, recordAfterLoss } from "./memory";
import { declareOn, equivalent, Ownership, ownershipOf } from "./ownership";
import { DeclaredTemplate, templateManifest } from "./template-manifest";

export interface Declaration {
  owner: Owner;
  instance: string;
  /** From the Pulumi state. */
  disks: Disks;
  machines: Record<string, DeclaredMachine>;
  templates: Record<string, DeclaredTemplate>;
  /** Whether another resource of this stack declares the object today; undefined while that is not known. */
  declares: (other: Owner, kind: Kind, key: string) => boolean | undefined;
}

/** One object that we declare. */
export interface Wanted {
  kind: Kind;
  /** The machine or template that it belongs to. */
  subject: string;
  namespace: string;
  name: string;
  /** The object to store, given the live one. */
  on: (live: KubeObject | undefined) => KubeObject;
}

export interface ObjectsPlan {
  wanted: Wanted[];
  /** Those of `wanted` that differ from what is live. */
  writes: Wanted[];
  /** Hardware whose machine now goes by another name. */
  superseded: HardwareObject[];
  /** Those of `wanted` that another state of this stack's name has. */
  takenBack: Wanted[];
  /** Resources of this stack that we must hear from before we take an object of theirs. */
  undecided: Set<Owner>;
  problems: Problem[];
}

/** By the resource's id, which survives an alias, or by its name if that has the stack's id. */
export function isOurs(object: KubeObject, { owner, instance }: Pick<Declaration, "owner" | "instance">): boolean {
  const ownership = ownershipOf(object);
  return ownership?.instance === instance || (ownership?.owner === owner && stackIdOf(owner) !== undefined);
}

/** Whether the object is that of a lost state of ours, or of one on another backend that has not displaced us. */
function isNamesakes(object: KubeObject | undefined, declaration: Declaration): boolean {
  const { owner, retired, displaced = [] } = ownershipOf(object) ?? {};
  if (!object || !owner || isOurs(object, declaration) || !sameStackName(owner, declaration.owner)) return false;
  if (sameStack(owner, declaration.owner)) return isNamesake(owner, declaration.owner);
  return retired ?? !displaced.includes(stackIdOf(declaration.owner) ?? "");
}

/** Who declares the object from here on. */
function claimOn(
  live: KubeObject | undefined,
  declaration: Declaration,
): Pick<Ownership, "owner" | "instance" | "displaced"> {
  const { owner, instance } = declaration;
  const old = ownershipOf(live);
  const former = old && isNamesakes(live, declaration) ? stackIdOf(old.owner) : undefined;
  const displaced = [...(old?.displaced ?? []), ...(former ? [former] : [])].filter((id) => id !== stackIdOf(owner));
  return { owner, instance, displaced: displaced.length > 0 ? displaced : undefined };
}

const wasHereBefore = (live: KubeObject | undefined): boolean =>
  live !== undefined && (ownershipOf(live)?.adopted ?? !ownershipOf(live));

/** The other Hardware that stands for the same machine. */
export function twinsOf(kube: KubeView, hardware: HardwareObject): HardwareObject[] {
  const twins = macsOf(hardware).flatMap((mac) => kube.find("Hardware", mac));
  return [...new Set(twins)].filter((twin) => keyOf(twin) !== keyOf(hardware));
}

function declareHardware(
  name: string,
  machine: DeclaredMachine,
  live: HardwareObject | undefined,
  declaration: Declaration,
  kube: KubeView,
): HardwareObject {
  const adopted = wasHereBefore(live);
  const desired = hardwareManifest(name, machine, !adopted);
  const spec = kube.dialect?.prune("Hardware", desired.spec) ?? desired.spec;
  const base: HardwareObject = live ?? { metadata: { name, namespace: machine.namespace } };
  // A run under way has the last word on allowPXE.
  const allowPXE = recordOf(base).run ? ownershipOf(live)?.allowPXE : machine.allowPXE || undefined;
  let hardware = declareOn(base, { ...desired, spec } as KubeObject, {
    ...claimOn(live, declaration),
    adopted: adopted || undefined,
    allowPXE,
  });
  for (const nic of interfacesOf(hardware)) {
    if (!nic.dhcp || !macsOf(desired).includes(nic.dhcp.mac ?? "")) continue;
    nic.dhcp.lease_time ??= LEASE_SECONDS;
    nic.netboot = { allowPXE: false, ...nic.netboot };
  }
  if (allowPXE !== ownershipOf(live)?.allowPXE) hardware = withNetboot(hardware, allowPXE === true);
  return hardware;
}

/** The record follows the machine. It is read now, as the Hardware that has it may be gone when we write. */
function followingRecord(
  name: string,
  machine: DeclaredMachine,
  kube: KubeView,
  { disks }: Declaration,
): (hardware: HardwareObject) => HardwareObject {
  const donor = machine.interfaces
    .flatMap((nic) => kube.find("Hardware", nic.mac))
    .find((twin) => keyOf(twin) !== `${machine.namespace}/${name}` && annotationOf(twin, "record"));
  // When rows are renumbered, the record that is there is another machine's.
  const live = kube.get("Hardware", machine.namespace, name);
  const isAnother = live !== undefined && !machine.interfaces.some((nic) => macsOf(live).includes(nic.mac));
  const remembered = machine.interfaces.map((nic) => disks[nic.mac]).find(Boolean);
  return (hardware) => {
    if (donor && (isAnother || !annotationOf(hardware, "record")))
      return annotated(hardware, "record", annotationOf(donor, "record"));
    const record = recordAfterLoss(recordOf(hardware), isAnother || !ownershipOf(live), remembered);
    return record ? annotated(hardware, "record", JSON.stringify(record)) : hardware;
  };
}

/** What the state is to keep after this declaration. */
export function disksAfter(
  declaration: Declaration,
  live: HardwareObject[],
  isDeclared: (owner: Owner) => boolean,
): Disks {
  const { owner, disks, machines } = declaration;
  const macs = new Set(Object.values(machines).flatMap(({ interfaces }) => interfaces.map((nic) => nic.mac)));
  return disksToRemember(
    owner,
    disks,
    live.filter((hardware) => isOurs(hardware, declaration) || macsOf(hardware).some((mac) => macs.has(mac))),
    macs,
    isDeclared,
  );
}

function wantedObjects(declaration: Declaration, kube: KubeView): Wanted[] {
  const wanted = new Map<string, Wanted>();
  const add = (kind: Kind, subject: string, desired: KubeObject | undefined, staysBehind: boolean): void => {
    if (!desired) return;
    const { name, namespace } = desired.metadata;
    const on = (live: KubeObject | undefined): KubeObject => {
      const { spec } = desired as HardwareObject;
      const fitted = spec && kube.dialect ? { ...desired, spec: kube.dialect.prune(kind, spec) } : desired;
      const fresh: SecretObject = {
        metadata: { name, namespace },
        type: kind === "Secret" ? "kubernetes.io/basic-auth" : undefined,
      };
      return declareOn(live ?? fresh, fitted, {
        ...claimOn(live, declaration),
        adopted: staysBehind || wasHereBefore(live) || undefined,
      });
    };
    wanted.set(`${kind}/${namespace}/${name}`, { kind, subject, namespace, name, on });
  };
  for (const [name, template] of Object.entries(declaration.templates))
    add("Template", name, templateManifest(name, template), false);
  for (const [name, machine] of Object.entries(declaration.machines)) {
    const { namespace } = machine;
    // Hardware that stays behind must keep a working BMC.
    const staysBehind = wasHereBefore(kube.get("Hardware", namespace, name));
    const isOurBmc = !wasHereBefore(kube.get("Machine", namespace, bmcNameOf(name, machine) ?? name));
    add("Secret", name, secretManifest(name, machine), staysBehind);
    add("Machine", name, bmcManifest(name, machine, isOurBmc), staysBehind);
    const withItsRecord = followingRecord(name, machine, kube, declaration);
    const on = (live: HardwareObject | undefined): KubeObject =>
      withItsRecord(declareHardware(name, machine, live, declaration, kube));
    wanted.set(`Hardware/${namespace}/${name}`, { kind: "Hardware", subject: name, namespace, name, on });
  }
  return [...wanted.values()];
}

/** Fields that the user wrote by hand are never dropped in silence. */
function unknownFields(subject: string, machine: DeclaredMachine, { dialect }: KubeView): Problem[] {
  const problems: Problem[] = [];
  const complain = (field: string): void => {
    problems.push({ subject, field, message: `is not a field of this cluster's CRDs (${dialect?.generation.label})` });
  };
  if (machine.spec) dialect?.prune("Hardware", machine.spec, complain);
  if (machine.bmc?.connection) {
    dialect?.prune("Machine", { connection: machine.bmc.connection }, (path) => complain(path.replace("spec", "bmc")));
  }
  if (machine.bmc?.systemName) {
    dialect?.prune("Machine", { connection: { providerOptions: { redfish: { systemName: "" } } } }, () =>
      complain("bmc.systemName"),
    );
  }
  return problems;
}

export function planObjects(declaration: Declaration, kube: KubeView): ObjectsPlan {
  const wanted = wantedObjects(declaration, kube);
  const plan: ObjectsPlan = { wanted, writes: [], superseded: [], takenBack: [], undecided: new Set(), problems: [] };
  const declaresHardware = ({ metadata }: KubeObject): boolean =>
    declaration.machines[metadata.name]?.namespace === metadata.namespace;

  /** Whether a live object is this stack's, and no other resource of it declares the object any longer. */
  const isLeftToUs = (kind: Kind, live: KubeObject): boolean => {
    const ownership = ownershipOf(live);
    if (!ownership || isOurs(live, declaration)) return ownership !== undefined;
    if (!sameStack(ownership.owner, declaration.owner)) return false;
    const declared = !ownership.retired && declaration.declares(ownership.owner, kind, keyOf(live));
    if (declared === undefined) plan.undecided.add(ownership.owner);
    return !declared;
  };

  const checkIdentities = (subject: string, hardware: HardwareObject): void => {
    const { interfaces = [] } = declaration.machines[subject] ?? {};
    const macs = interfaces.map((nic) => nic.mac);
    for (const term of [...macs, ...addressesOf(hardware)]) {
      for (const twin of kube.find("Hardware", term)) {
        // What we declare is checked against itself beforehand, and is about to be rewritten.
        if (declaresHardware(twin)) continue;
        if (isLeftToUs("Hardware", twin) && !wasHereBefore(twin)) {
          if (macs.includes(term) && !plan.superseded.includes(twin)) plan.superseded.push(twin);
          continue;
        }
        const field = macs.includes(term) ? "mac" : "ip";
        plan.problems.push({
          subject,
          field,
          message: `${term} is taken by Hardware ${keyOf(twin)}, and Smee answers neither of two`,
        });
      }
    }
  };

  for (const object of wanted) {
    const { kind, subject, namespace, name } = object;
    if (kube.dialect && !kube.dialect.serves(kind)) {
      plan.problems.push({
        subject,
        message: `the cluster has no CRD for ${kind}: install ${kind === "Machine" ? "Rufio" : "Tinkerbell"}`,
      });
    }
    const live = kube.get(kind, namespace, name);
    const holder = ownershipOf(live)?.owner;
    const isTakenBack = isNamesakes(live, declaration);
    if (isTakenBack) plan.takenBack.push(object);
    if (live && holder && !isTakenBack && !isLeftToUs(kind, live)) {
      const way =
        kind === "Secret" ? "Give another `bmc.secret`" : "Refer to it by name, or give this one another name";
      plan.problems.push({
        subject,
        message: `${kind} ${namespace}/${name} belongs to ${describeOwner(holder, declaration.owner)}. ${way}`,
      });
      continue;
    }
    const next = object.on(live);
    if (kind === "Hardware") checkIdentities(subject, next);
    if (!live || !equivalent(live, next)) plan.writes.push(object);
  }
  for (const [name, machine] of Object.entries(declaration.machines))
    plan.problems.push(...unknownFields(name, machine, kube));
  return plan;
}
