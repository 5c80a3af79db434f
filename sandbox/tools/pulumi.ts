import { existsSync, readFileSync, realpathSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { findOnPath, isExecutable } from "../child";
import { cached, Log } from "./cache";
import { createEnvironment } from "./conda";
import { buildInto, GoBuild, goTools } from "./go";

const CLI = ["pulumi-core=3.125"];
const LAUNCHER_NAME = "pulumi-resource-pulumi-nodejs";
const LAUNCHER = `#!/bin/sh
exec node -e 'process.argv.splice(1, 0, require.resolve("@pulumi/pulumi/cmd/dynamic-provider"));
process.execArgv = []; require("module").runMain()' -- "$@"
`;

// The last release that keeps the language host in the SDK's module.
const LANGUAGE_HOST: GoBuild = {
  modules: { "github.com/pulumi/pulumi/sdk/v3": "v3.68.0" },
  packages: ["github.com/pulumi/pulumi/sdk/v3/nodejs/cmd/pulumi-language-nodejs"],
};

// Upstream's own command embeds generated files that its module lacks.
const KUBERNETES_PLUGIN: GoBuild = {
  modules: { "github.com/pulumi/pulumi-kubernetes/provider/v4": "v4.0.0-20260115033456-f47bc2d6f199" },
  packages: ["."],
  optimised: true,
  main: `package main

import (
	"os"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

func main() { provider.Serve("kubernetes", os.Getenv("SDK_VERSION"), []byte("{}"), nil) }
`,
};

/** The folder of a Pulumi that runs Node programs and dynamic providers: the one on PATH if it does. */
export async function pulumiTools(log: Log): Promise<string> {
  const onPath = findOnPath("pulumi");
  if (onPath) {
    const folder = dirname(realpathSync(onPath));
    if (["pulumi-language-nodejs", LAUNCHER_NAME].every((name) => isExecutable(join(folder, name)))) return folder;
  }
  const install = async (folder: string): Promise<void> => {
    await createEnvironment(folder, CLI);
    await buildInto(folder, LANGUAGE_HOST, log);
    await writeFile(join(folder, "bin", LAUNCHER_NAME), LAUNCHER, { mode: 0o755 });
  };
  const activity = "Installing pulumi and building its Node language host (once; about 30 s)";
  return join(await cached({ name: "pulumi", recipe: [CLI, LANGUAGE_HOST, LAUNCHER], activity, install }, log), "bin");
}

/** The path of the Kubernetes plugin, built with optimisation. */
export async function buildKubernetesPlugin(log: Log): Promise<string> {
  return join(await goTools("pulumi-kubernetes", "about 8 minutes on two cores", KUBERNETES_PLUGIN, log), "program");
}

/** The Kubernetes plugin for the installed SDK's version: the user's own, or else our build. */
export async function kubernetesPluginFor(log: Log): Promise<{ version: string; path: string; isUsers: boolean }> {
  const manifest = require.resolve("@pulumi/kubernetes/package.json", { paths: [process.cwd(), __dirname] });
  const { version } = JSON.parse(readFileSync(manifest, "utf8")) as { version: string };
  const usersOwn = pluginIn(process.env.PULUMI_HOME ?? join(homedir(), ".pulumi"), version);
  const isUsers = existsSync(usersOwn);
  return { version, path: isUsers ? usersOwn : await buildKubernetesPlugin(log), isUsers };
}

function pluginIn(pulumiHome: string, version: string): string {
  return join(pulumiHome, "plugins", `resource-kubernetes-v${version}`, "pulumi-resource-kubernetes");
}

/** Puts the Kubernetes plugin in a Pulumi home, under the version that the installed SDK asks for. */
export async function provideKubernetesPlugin(pulumiHome: string, log: Log): Promise<void> {
  const { version, path, isUsers } = await kubernetesPluginFor(log);
  const target = pluginIn(pulumiHome, version);
  await mkdir(dirname(target), { recursive: true });
  if (isUsers) return symlink(path, target);

  await symlink(path, `${target}-build`);
  await writeFile(target, `#!/bin/sh\nSDK_VERSION=${version} exec "$0-build" "$@"\n`, { mode: 0o755 });
}
