import { mkdir, readdir, readFile, realpath, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { parseAllDocuments } from "yaml";
import { run } from "../child";
import { KubernetesObject } from "../kubernetes-object";
import { cached, Log } from "./cache";
import { kubernetesTools } from "./conda";
import { GoBuild, goTools, moduleSource } from "./go";

const TINK = "github.com/tinkerbell/tink";
const TINK_PROGRAMS = [`${TINK}/cmd/tink-controller`, `${TINK}/cmd/tink-server`];
const RUFIO = "github.com/tinkerbell/rufio";
const RUFIO_VERSION = "v0.6.3";

export const LATEST_TINK = "v0.12.2";
const LATEST_MODULES = { [TINK]: LATEST_TINK, [RUFIO]: RUFIO_VERSION };
export const TINK_VERSIONS = [LATEST_TINK, "v0.10.1"];
export const IMAGES = { "tink-controller": "tink-controller", "tink-server": "tink" } as const;

/** The folder of tink-controller and tink-server. For the latest release it holds Rufio too. */
export function tinkTools(version: string, log: Log): Promise<string> {
  const build: GoBuild =
    version === LATEST_TINK
      ? { modules: LATEST_MODULES, packages: [...TINK_PROGRAMS, RUFIO] }
      : // Rufio's controller-runtime lets the two releases share compiled packages.
        { modules: { [TINK]: version, "sigs.k8s.io/controller-runtime": "v0.19.4" }, packages: TINK_PROGRAMS };
  return goTools(`tink-${version}`, "about 2 minutes on two cores", build, log);
}

/** The folder of tink-worker. It shares the modules, and so the compiled packages, of the latest release. */
export function tinkWorkerTools(log: Log): Promise<string> {
  const build = { modules: LATEST_MODULES, packages: [`${TINK}/cmd/tink-worker`] };
  return goTools("tink-worker", "about a minute", build, log);
}

export interface Release {
  /** What upstream's kustomization installs, and Rufio's CRDs. */
  objects: KubernetesObject[];
  /** The folder of tink's CRD files, as published. */
  crdFolder: string;
}

/** A release's manifests, taken from upstream's Go modules. */
export async function tinkRelease(version: string, log: Log): Promise<Release> {
  const images = [
    { name: "tink-controller", newName: `quay.io/tinkerbell/${IMAGES["tink-controller"]}`, newTag: version },
    { name: "server", newName: `quay.io/tinkerbell/${IMAGES["tink-server"]}`, newTag: version },
  ];
  const install = async (folder: string): Promise<void> => {
    const [tink, rufio, bin] = await Promise.all([
      moduleSource(TINK, version, log),
      moduleSource(RUFIO, RUFIO_VERSION, log),
      kubernetesTools(log),
    ]);
    const published = join(tink, "config/crd/bases");
    await mkdir(join(folder, "crds"), { recursive: true });
    for (const file of await readdir(published)) {
      await writeFile(join(folder, "crds", file), await readFile(join(published, file)));
    }
    const resources = [relative(await realpath(folder), await realpath(join(tink, "config/default")))];
    await writeFile(join(folder, "kustomization.yaml"), JSON.stringify({ resources, images }));
    const rendered = parseObjects(await run([join(bin, "kubectl"), "kustomize", folder]));
    const objects = [...rendered, ...(await readCrds(join(rufio, "config/crd/bases")))];
    await writeFile(join(folder, "objects.json"), JSON.stringify(objects));
  };
  const activity = `Fetching the manifests of tink ${version}`;
  const folder = await cached(
    { name: `manifests-${version}`, recipe: [images, RUFIO_VERSION], activity, install },
    log,
  );
  return { objects: JSON.parse(await readFile(join(folder, "objects.json"), "utf8")), crdFolder: join(folder, "crds") };
}

export async function readCrds(folder: string): Promise<KubernetesObject[]> {
  const files = (await readdir(folder)).filter((file) => /\.(ya?ml|json)$/.test(file));
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
  const crds = texts.flatMap(parseObjects).filter(isCrd);
  if (crds.length === 0) throw new Error(`${folder} holds no CustomResourceDefinition`);
  return crds;
}

export function isCrd(object: KubernetesObject): boolean {
  return object.kind === "CustomResourceDefinition";
}

function parseObjects(text: string): KubernetesObject[] {
  return parseAllDocuments(text)
    .map((document) => document.toJS() as KubernetesObject)
    .filter(Boolean);
}
