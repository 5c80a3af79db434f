import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../child";
import { cached, Log } from "../tools/cache";
import { systemPath } from "./requirements";

/** Something that is made from a fresh Debian root file system. */
export interface DebianBuild {
  name: string;
  variant: "essential" | "minbase";
  packages: string[];
  /** Shell commands, run in the result's folder. `$root` is the root file system, which is deleted afterwards. */
  script: string;
  /** Variables for the script. */
  variables?: Record<string, string>;
}

const RELEASE = "bookworm";
const LEFT_OUT = ["doc", "man", "info", "locale"].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`);

/** The folder of the result, which is built once. */
export function buildFromDebian(build: DebianBuild, log: Log): Promise<string> {
  const install = async (folder: string): Promise<void> => {
    const root = join(folder, "root");
    const env = { ...process.env, PATH: systemPath(), ...build.variables, root };
    const options = [`--variant=${build.variant}`, `--include=${build.packages.join()}`, ...LEFT_OUT];
    await mkdir(root, { recursive: true });
    // In a mount namespace, a killed build leaves nothing mounted.
    await run(["unshare", "--mount", "mmdebstrap", "--architectures=amd64", ...options, RELEASE, root], { env });
    await run(["bash", "-euc", `set -o pipefail; umask 022\n${build.script}`], { cwd: folder, env });
    await rm(root, { recursive: true });
  };
  const activity = `Building the ${build.name} from Debian's packages (once; 1 to 2 minutes)`;
  return cached({ name: build.name, recipe: [RELEASE, build], activity, install }, log);
}
