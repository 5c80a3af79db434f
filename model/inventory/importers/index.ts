import { ReadText } from "../../common/encoding";
import { collect, Problem, refuse } from "../../common/problems";
import { nearestTo, squeeze } from "../../common/spelling";
import { MAX_MACHINES } from "../../common/values";
import { Entry, limitMachines, Warn } from "../../formats/entry";
import { objectsIn } from "../../formats/manifests";
import { parseDocuments, placeIn, YamlDocument } from "../../formats/yaml-documents";
import { Companions } from "./companions";
import { importHardwareCsv } from "./hardware-csv";
import { importInstallConfig, installConfigIn } from "./install-config";
import { importBareMetalHost } from "./metal3";
import { importHardware } from "./tinkerbell";

type Importer = (document: YamlDocument, companions: Companions) => Entry;

/** What we read, by kind. Kinds without an importer are looked up by the machines that refer to them. */
const KINDS: { kind: string; apiVersion: string; importer?: Importer }[] = [
  { kind: "Hardware", apiVersion: "tinkerbell.org/v1alpha1", importer: importHardware },
  { kind: "BareMetalHost", apiVersion: "metal3.io/v1alpha1", importer: importBareMetalHost },
  { kind: "Machine", apiVersion: "bmc.tinkerbell.org/v1alpha1" },
  { kind: "HardwareData", apiVersion: "metal3.io/v1alpha1" },
  { kind: "Secret", apiVersion: "v1" },
];

/** OpenShift's agent-based installer keeps hosts' networks and disks in these. */
const NETWORK_KINDS = ["NMStateConfig", "AgentConfig"];
const NETWORK_ADVICE =
  "give its settings in the host's networkConfig, or in the Secret of preprovisioningNetworkDataName";

const groupOf = (apiVersion: unknown): string | undefined =>
  typeof apiVersion === "string" ? apiVersion.split("/")[0] : undefined;

/** Estimates the number of machines, so that a file with too many is refused before it is parsed. */
const ONE_PER_MACHINE = [/\bkind"?: *["']?Hardware\b/g, /\bbootMACAddress"?:(?! *\{)/g];

function isYaml(file: string, text: string): boolean {
  return /\.(ya?ml|json)$/i.test(file) || (!/\.[ct]sv$/i.test(file) && /\b(apiVersion|baseDomain)"?:/.test(text));
}

/** Importing waits until all files are read, since a machine's Secret may be in a later one. */
function importerOf(document: YamlDocument, companions: Companions, problems: Problem[]): (() => Entry[]) | undefined {
  const config = installConfigIn(document);
  if (config) return () => importInstallConfig(config, problems);
  const { kind, apiVersion } = document.value;
  const place = placeIn(document);
  if (typeof kind !== "string") refuse({ ...place("kind"), message: "is missing; is the file cut off?" });
  const letters = squeeze(kind.normalize("NFKC"));
  const known = KINDS.find((one) => squeeze(one.kind) === letters);
  if (!known) {
    if (NETWORK_KINDS.includes(kind))
      refuse({ ...place("kind"), message: `${kind} is not supported; ${NETWORK_ADVICE}` });
    // Ignoring a misspelt kind would silently drop a machine, or an object that it refers to.
    const siblings = KINDS.filter((one) => groupOf(one.apiVersion) === groupOf(apiVersion));
    const nearest = nearestTo(
      kind,
      siblings.map((one) => one.kind),
    );
    const spec = Object(document.value.spec) as object;
    if (nearest && (nearest.isClose || "interfaces" in spec || "bootMACAddress" in spec)) {
      refuse({ ...place("kind"), message: `must be one that is known; did you mean ${nearest.name}?` });
    }
    return undefined;
  }
  // Cluster API and OpenShift have kinds of their own that are called Machine.
  if (known.kind === "Machine" && typeof apiVersion === "string" && !apiVersion.includes("tinkerbell"))
    return undefined;
  if (apiVersion !== known.apiVersion) {
    const given = typeof apiVersion === "string" && /^[a-z0-9.]+\/v\d\w*$/.test(apiVersion) ? `"${apiVersion}" ` : "";
    refuse({
      ...place("apiVersion"),
      message: `${given}is not supported; a ${known.kind} must be ${known.apiVersion}`,
    });
  }
  if (!known.importer) return void companions.add(known.kind, document);
  const { importer } = known;
  return () => [importer(document, companions)];
}

function readFile(
  readText: ReadText,
  file: string,
  companions: Companions,
  problems: Problem[],
  warn: Warn,
): (() => Entry[])[] {
  const text = readText(file);
  if (!text.trim()) refuse({ file, message: "is empty" });
  if (!isYaml(file, text)) return [() => importHardwareCsv(file, text, problems, warn)];
  for (const pattern of ONE_PER_MACHINE) limitMachines(text.match(pattern)?.length ?? 0, file);
  return parseDocuments(file, text)
    .flatMap(objectsIn)
    .flatMap((document) => collect(problems, {}, () => importerOf(document, companions, problems)) ?? []);
}

/** The machines in the files, not yet checked. What cannot be read goes to `problems`. */
export function importFiles(readText: ReadText, files: string[], problems: Problem[], warn: Warn = () => {}): Entry[] {
  const companions = new Companions();
  const importers = files.map(
    (file) => collect(problems, {}, () => readFile(readText, file, companions, problems, warn)) ?? [],
  );
  const entries: Entry[] = [];
  const fruitful = new Set<string | undefined>();
  files.forEach((file, index) => {
    for (const importer of importers[index] ?? []) {
      if (entries.length > MAX_MACHINES) return;
      for (const entry of collect(problems, {}, importer) ?? []) {
        entries.push(entry);
        fruitful.add(file);
      }
    }
  });
  limitMachines(entries.length);
  for (const file of [...companions.usedFiles, ...problems.map((problem) => problem.file)]) fruitful.add(file);
  for (const file of files.filter((one) => !fruitful.has(one))) {
    problems.push({ file, message: "holds no machine, and nothing that a machine in another file refers to" });
  }
  return entries;
}
