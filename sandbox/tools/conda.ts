import { join } from "node:path";
import pLimit from "p-limit";
import { findOnPath, isExecutable, run } from "../child";
import { cached, Log } from "./cache";

// Installs share one package cache, and not every installer locks it.
const oneAtATime = pLimit(1);

function findInstaller(): string {
  // `conda init` and the like define a shell function, and name the program only in these variables.
  const candidates = [
    ...["micromamba", "mamba", "conda"].map((name) => findOnPath(name)),
    process.env.MAMBA_EXE,
    process.env.CONDA_EXE,
  ];
  const installer = candidates.find((path) => path !== undefined && isExecutable(path));
  if (installer) return installer;
  throw new Error(
    "The sandbox installs its tools with micromamba, mamba or conda, and none is on PATH. Get micromamba from " +
      "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html and try again.",
  );
}

export async function createEnvironment(folder: string, packages: string[]): Promise<void> {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await oneAtATime(() => run([findInstaller(), "create", "--yes", "--prefix", folder, ...channel, ...packages]));
}

/** The `bin` folder of an environment with these conda-forge packages. */
export async function condaTools(name: string, packages: string[], log: Log): Promise<string> {
  const install = (folder: string): Promise<void> => createEnvironment(folder, packages);
  return join(await cached({ name, recipe: packages, activity: `Installing ${name}`, install }, log), "bin");
}

/** The folder of etcd, kube-apiserver, kube-controller-manager, kubeadm and kubectl. */
export function kubernetesTools(log: Log): Promise<string> {
  return condaTools("kubernetes", ["etcd>=3.4.16", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3"], log);
}
