import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../child";
import { cached, cacheFolder, Log } from "./cache";
import { condaTools } from "./conda";

export interface GoBuild {
  /** Versions by module path. */
  modules: Record<string, string>;
  packages: string[];
  /** The source of a `main.go` of our own, for a program whose upstream command cannot be built. */
  main?: string;
  /** Without optimisation a build takes about a third less time. */
  optimised?: boolean;
}

async function go(args: string[], cwd: string, log: Log): Promise<string> {
  const bin = await condaTools("go", ["go-nocgo=1.26"], log);
  const { GOROOT, GOOS, GOARCH, ...inherited } = process.env;
  const env = {
    GOPATH: cacheFolder("go-path"),
    GOCACHE: cacheFolder("go-build"),
    ...inherited,
    CGO_ENABLED: "0",
    GOWORK: "off",
    GOFLAGS: "-mod=mod -modcacherw -buildvcs=false",
  };
  return run([join(bin, "go"), ...args], { cwd, env });
}

/** Builds the packages into `<folder>/bin`. */
export async function buildInto(folder: string, build: GoBuild, log: Log): Promise<void> {
  const source = join(folder, "source");
  const requirements = Object.entries(build.modules).map(([path, version]) => `require ${path} ${version}\n`);
  await mkdir(source, { recursive: true });
  await writeFile(join(source, "go.mod"), `module program\ngo 1.24\n${requirements.join("")}`);
  if (build.main) await writeFile(join(source, "main.go"), build.main);
  const flags = ["-trimpath", "-ldflags=-s -w", ...(build.optimised ? [] : ["-gcflags=all=-N -l"])];
  await go(["build", ...flags, "-o", `${join(folder, "bin")}/`, ...build.packages], source, log);
}

/** The folder of the built programs. */
export async function goTools(name: string, duration: string, build: GoBuild, log: Log): Promise<string> {
  const activity = `Building ${name} (once; ${duration})`;
  const install = (folder: string): Promise<void> => buildInto(folder, build, log);
  return join(await cached({ name, recipe: build, activity, install }, log), "bin");
}

/** The folder of a module's source. */
export async function moduleSource(path: string, version: string, log: Log): Promise<string> {
  const answer = await go(["mod", "download", "-json", `${path}@${version}`], cacheFolder(), log);
  return (JSON.parse(answer) as { Dir: string }).Dir;
}
