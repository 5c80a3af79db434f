import * as z from "zod";
import { parseBmcAddress } from "./bmc-address";
import { importFiles } from "./importers";
import { Entry, limitMachines, pathOf } from "./importers/entry";
import { repeatsIn } from "./inventory-repeats";
import { isObject, JsonObject, overlay, plain } from "./json";
import { Machine, MachineArgs, machineSchema } from "./machine";
import { DeclaredMachine } from "./manifests";
import { collect, describeProblem, Problem, refuseAny } from "./problems";
import { rootDeviceOf } from "./root-device";
import * as values from "./values";

/** Checked once merged, because no layer need be a whole machine. */
const someArguments = z.custom<JsonObject>(isObject, "must be an object of a machine's arguments");

const inventorySchema = z
  .strictObject({
    namespace: values.namespaceName.optional(),
    files: z.array(z.string().min(1, "is empty")).optional(),
    machines: z.record(z.string(), someArguments).optional(),
    defaults: someArguments.optional(),
    overrides: z.record(z.string(), someArguments).optional(),
    inspect: z.literal("redfish").optional(),
  })
  .superRefine((args, context) => {
    if (!args.machines && !args.files?.length) values.fault(context, [], "needs `files` or `machines`");
  });

const bmcOf = (args: JsonObject): JsonObject => (isObject(args.bmc) ? args.bmc : {});

function has(args: JsonObject, field: string): boolean {
  return pathOf(field).reduce<unknown>((value, step) => Object(value)[step], args) !== undefined;
}

/** Hints choose the first disk, so those of a lower layer would defeat a layer that names the disks. */
function beneath(lower: JsonObject, upper: JsonObject): JsonObject {
  return upper.disks && !upper.rootDeviceHints ? { ...lower, rootDeviceHints: undefined } : lower;
}

function merged(entry: Entry, defaults: JsonObject, override: JsonObject): Entry {
  const own = overlay(beneath(entry.args, override), override);
  const { bmc: defaultBmc, ...base } = beneath(defaults, own);
  if (defaultBmc !== undefined && (bmcOf(own).address ?? bmcOf(defaults).address)) {
    // A machine's own password must not be written to the Secret that the others share.
    base.bmc = bmcOf(own).password ? { ...bmcOf(defaults), secret: undefined } : defaultBmc;
  }
  const placeOf = (field: string): ReturnType<Entry["placeOf"]> => {
    if (field && has(override, field)) return { field: `overrides.${entry.name}.${field}` };
    return field && !has(own, field) && has(base, field) ? { field: `defaults.${field}` } : entry.placeOf(field);
  };
  return { ...entry, args: plain(overlay(base, own)), placeOf };
}

function inspected(entry: Entry, problems: Problem[]): Entry {
  const { address } = bmcOf(entry.args);
  if (typeof address === "string" && parseBmcAddress(address.trim())?.protocol === "redfish") {
    return { ...entry, args: { inspect: "redfish", ...entry.args } };
  }
  const message = "must be a Redfish address for `inspect`, unless the machine has `details`";
  if (!entry.args.details) problems.push({ ...entry.placeOf("bmc.address"), subject: entry.name, message });
  return entry;
}

function withRootDevice(machine: Machine, entry: Entry): Machine {
  // The provider resolves the rest, from what the BMC says or what Tinkerbell has recorded.
  const imported = entry.placeOf("name").file !== undefined;
  const later = !machine.details?.storage && (machine.inspect || !imported);
  const root = later ? undefined : rootDeviceOf(machine, machine.details);
  return root ? { ...machine, disks: [root, ...(machine.disks ?? []).filter((disk) => disk !== root)] } : machine;
}

function checked(entry: Entry, problems: Problem[]): Machine | undefined {
  const faults: Problem[] = [];
  if (values.objectName.safeParse(entry.name).data !== entry.name) {
    const message = entry.name ? "must be a Kubernetes name (lower-case letters, digits, - and .)" : "is empty";
    faults.push({ field: "name", message });
  }
  const { disks, rootDeviceHints, hardwareProfile } = entry.args;
  if (entry.needsDisk && !(disks ?? rootDeviceHints ?? hardwareProfile)) {
    faults.push({ field: "disks", message: "is empty" });
  }
  const machine = collect(faults, {}, () => {
    // Asking for our own messages takes zod off its fast path, so that is done only for a machine with faults.
    const parsed = machineSchema.safeParse(entry.args).data ?? values.parse(machineSchema, entry.args);
    return parsed.rootDeviceHints || parsed.hardwareProfile ? withRootDevice(parsed, entry) : parsed;
  });
  for (const { field = "", message } of faults) {
    const place = entry.placeOf(field);
    problems.push({ ...place, subject: place.field?.startsWith("defaults.") ? undefined : entry.name, message });
  }
  return machine;
}

function checkAll(entries: Entry[], problems: Problem[]): [string, Machine][] {
  const machines = entries.map((entry) => [entry.name, checked(entry, problems)] as [string, Machine]);
  const all = [...problems, ...repeatsIn(entries)];
  const distinct = [...new Map(all.map((problem) => [describeProblem(problem), problem])).values()];
  const fileOrder = [...new Set(distinct.map((problem) => problem.file))];
  refuseAny(
    distinct.sort((a, b) => fileOrder.indexOf(a.file) - fileOrder.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0)),
  );
  return machines;
}

/** The machines in the files, as arguments for Hardware. Credentials that the files leave out are left to the caller. */
export function readInventory(files: string[]): Record<string, MachineArgs> {
  const problems: Problem[] = [];
  const entries = importFiles(values.parse(inventorySchema, { files }).files ?? [], problems);
  const standIn = { bmc: { username: "-", password: "-" } };
  const completed = entries.map((entry) => merged(entry, standIn, {}));
  const machines = checkAll(completed, problems).map(([name, machine], index) => {
    const { username, password } = bmcOf(entries[index]?.args ?? {});
    return [name, { ...machine, bmc: machine.bmc && { ...machine.bmc, username, password } }];
  });
  return plain(Object.fromEntries(machines));
}

/** Every machine of an inventory, merged and checked. It refuses with all faults at once. */
export function assembleInventory(input: unknown, defaultNamespace: string): Record<string, DeclaredMachine> {
  if (isObject(input) && isObject(input.machines)) limitMachines(Object.keys(input.machines).length);
  const args = values.parse(inventorySchema, input);
  const problems: Problem[] = [];
  const declared = Object.entries(args.machines ?? {}).map(([name, machine]): Entry => ({
    name,
    args: machine,
    placeOf: (field) => ({ field }),
  }));
  const entries = [...importFiles(args.files ?? [], problems), ...declared];
  limitMachines(entries.length);

  const overrides = new Map(Object.entries(args.overrides ?? {}));
  const names = new Set(entries.map((entry) => entry.name));
  // An override is not at fault if its machine may be in what could not be read.
  const unknown = problems.length > 0 ? [] : [...overrides.keys()].filter((name) => !names.has(name));
  for (const name of unknown)
    problems.push({ field: `overrides.${name}`, message: "is not a machine of this inventory" });

  const defaults = overlay<JsonObject>({ namespace: args.namespace ?? defaultNamespace }, plain(args.defaults ?? {}));
  const whole = entries
    .map((entry) => merged(entry, defaults, overrides.get(entry.name) ?? {}))
    .map((entry) => (args.inspect ? inspected(entry, problems) : entry));
  return Object.fromEntries(checkAll(whole, problems)) as Record<string, DeclaredMachine>;
}
