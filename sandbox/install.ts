import { findIpmitool } from "./control-plane/slow-ipmi";
import { Settings } from "./options";
import { kubernetesTools } from "./tools/conda";
import { kubernetesPluginFor, pulumiTools } from "./tools/pulumi";
import { LATEST_TINK, tinkRelease, tinkTools } from "./tools/tinkerbell";
import { labImages } from "./vm/lab";
import { checkRequirements } from "./vm/requirements";

/** Does all that needs the package registries, unless it is cached. Returns the folders of kubectl and pulumi. */
export async function installTools(settings: Settings): Promise<{ kubernetes: string; pulumi: string }> {
  const { log, controllers, isMonorepo, tinkerbell, crds, vms } = settings;
  if (vms > 0) checkRequirements();
  if (settings.slowIpmi) findIpmitool();
  const kubernetes = await kubernetesTools(log);
  const versions = isMonorepo ? [] : [...new Set([LATEST_TINK, tinkerbell])];
  // Side by side, one build compiles while another downloads or links.
  const [pulumi] = await Promise.all([
    pulumiTools(log),
    ...(controllers ? versions.map((version) => tinkTools(version, log)) : []),
    vms > 0 && labImages(log),
  ]);
  if (crds === undefined) for (const version of versions) await tinkRelease(version, log);
  if (settings.kubernetesPlugin) await kubernetesPluginFor(log);
  return { kubernetes, pulumi };
}
