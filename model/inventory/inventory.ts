import * as z from "zod";
import { ReadText } from "../common/encoding";
import { check, Fault, quoted, unquoted } from "../common/faults";
import { isObject, JsonObject, overlay, plain } from "../common/json";
import { collect, describeProblem, Problem, refuseAny } from "../common/problems";
import * as values from "../common/values";
import { Entry, limitMachines, Warn } from "../formats/entry";
import { valueAt } from "../formats/yaml-documents";
import { rootDeviceOf } from "../inspection/root-device";
import { parseBmcAddress } from "../machine/bmc-address";
import { Machine, machineFields, machineSchema } from "../machine/machine";
import { DeclaredMachine } from "../machine/manifests";
import { importFiles } from "./importers";
import { repeatsIn } from "./repeats";

/** Checked only after merging, as a file, `defaults` and `overrides` may each give just part of a machine. */
const someArguments = z.custom<JsonObject>(isObject, "must be an object of a machine's arguments");
const wholeMachine = someArguments.meta({ shownAs: machineFields });
const partOfMachine = someArguments.meta({ shownAs: machineFields, partial: true });

export const inventorySchema = z
  .strictObject({
    namespace: values.namespaceName
      .optional()
      .describe("For machines that name none. @default config `tinkerbell:namespace`, else `tink-system`"),
    files: z
      .array(values.nonEmpty)
      .optional()
      .describe("hardware.csv, Tinkerbell or Metal3 manifests, or an install-config.yaml. @default none"),
    machines: z.record(z.string(), wholeMachine).optional().describe("By name. @default none"),
    defaults: partOfMachine
      .optional()
      .describe("For what a machine leaves out, such as its BMC password. @default none"),
    overrides: z
      .record(z.string(), partOfMachine)
      .optional()
      .describe("By name: merged into that machine's arguments. @default none"),
    inspect: z
      .literal("redfish")
      .optional()
      .describe("Reads each machine's details from its BMC. @default no inspection"),
  })
  .superRefine((args, context) => {
    if (!args.machines && !args.files?.length) values.fault(context, [], "needs `files` or `machines`");
  });

const bmcOf = (args: JsonObject): JsonObject => (isObject(args.bmc) ? args.bmc : {});

const has = (args: JsonObject, field: string): boolean => valueAt(args, field) !== undefined;

/** Drops inherited hints if `upper` names the disks, as the hints would otherwise replace its first disk. */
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
  if (!entry.args.details) problems.push({ ...entry.placeOf("bmc.address"), subject: entry.subject, message });
  return entry;
}

function withRootDevice(machine: Machine, entry: Entry): Machine {
  // The provider resolves the rest, from what the BMC says or what Tinkerbell has recorded.
  const later = !machine.details?.storage && (machine.inspect || !entry.isImported);
  const root = later ? undefined : rootDeviceOf(machine, machine.details);
  return root ? { ...machine, disks: [root, ...(machine.disks ?? []).filter((disk) => disk !== root)] } : machine;
}

function checked(entry: Entry, problems: Problem[]): Machine | undefined {
  const faults: Fault[] = [];
  if (values.objectName.safeParse(entry.name).data !== entry.name) {
    const message = entry.name ? "must be a Kubernetes name (lower-case letters, digits, - and .)" : "is empty";
    faults.push({ field: "name", message });
  }
  const { disks, rootDeviceHints, hardwareProfile } = entry.args;
  if (entry.needsDisk && !(disks ?? rootDeviceHints ?? hardwareProfile)) {
    faults.push({ field: "disks", message: "is empty" });
  }
  const { data, faults: found } = check(machineSchema, entry.args);
  const unresolved: Problem[] = [];
  const hasHints = data?.rootDeviceHints || data?.hardwareProfile;
  const machine = hasHints ? collect(unresolved, {}, () => withRootDevice(data, entry)) : data;
  for (const fault of [...faults, ...found, ...unresolved.map(({ field = "", message }) => ({ field, message }))]) {
    const { file, line, field: written } = entry.placeOf(fault.field);
    const { field = "", message } = file === undefined ? quoted(fault) : unquoted(fault);
    const subject = written?.startsWith("defaults.") ? undefined : entry.subject;
    problems.push({
      file,
      line,
      subject,
      field: field === fault.field ? written : entry.placeOf(field).field,
      message,
    });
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
export function readInventory(readText: ReadText, files: string[], warn?: Warn): Record<string, Machine> {
  const problems: Problem[] = [];
  const entries = importFiles(readText, values.parse(inventorySchema, { files }).files ?? [], problems, warn);
  const standIn = { bmc: { username: "-", password: "-" } };
  const completed = entries.map((entry) => merged(entry, standIn, {}));
  const machines = checkAll(completed, problems).map(([name, machine], index) => {
    const { username, password } = bmcOf(entries[index]?.args ?? {});
    return [name, { ...machine, bmc: machine.bmc && { ...machine.bmc, username, password } }];
  });
  return plain(Object.fromEntries(machines));
}

interface Surroundings {
  warn?: Warn;
  /** BMC settings by machine name, such as a Cluster's fencing credentials. They override the machine's own. */
  bmcsOf?: (entries: () => Entry[], problems: Problem[]) => [string, JsonObject][];
}

/** Every machine of an inventory, merged and checked. It refuses with all faults at once. */
export function assembleInventory(
  readText: ReadText,
  input: unknown,
  defaultNamespace: string,
  { warn, bmcsOf }: Surroundings = {},
): Record<string, DeclaredMachine> {
  if (isObject(input) && isObject(input.machines)) limitMachines(Object.keys(input.machines).length);
  const args = values.parse(inventorySchema, input);
  const problems: Problem[] = [];
  const declared = Object.entries(args.machines ?? {}).map(([name, machine]): Entry => ({
    name,
    args: machine,
    subject: name,
    isImported: false,
    placeOf: (field) => ({ field }),
  }));
  const entries = [...importFiles(readText, args.files ?? [], problems, warn), ...declared];
  limitMachines(entries.length);

  const overrides = new Map(Object.entries(args.overrides ?? {}));
  const names = new Set(entries.map((entry) => entry.name));
  // If a file could not be read, an override's machine may be in it, so unknown names are not reported.
  const unknown = problems.length > 0 ? [] : [...overrides.keys()].filter((name) => !names.has(name));
  for (const name of unknown)
    problems.push({ field: `overrides.${name}`, message: "is not a machine of this inventory" });

  const defaults = overlay<JsonObject>({ namespace: args.namespace ?? defaultNamespace }, plain(args.defaults ?? {}));
  const mergedEntries = (): Entry[] => entries.map((entry) => merged(entry, defaults, overrides.get(entry.name) ?? {}));
  for (const [name, bmc] of bmcsOf?.(mergedEntries, problems) ?? []) {
    overrides.set(name, overlay(overrides.get(name) ?? {}, { bmc }));
  }
  const whole = mergedEntries().map((entry) => (args.inspect ? inspected(entry, problems) : entry));
  return Object.fromEntries(checkAll(whole, problems)) as Record<string, DeclaredMachine>;
}
