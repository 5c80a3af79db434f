import { createHmac } from "node:crypto";
import { canonical, digest } from "../common/json";
import { Run } from "../record/schema";
import { Install } from "../settings/install";
import { Settings } from "../settings/rollout-spec";
import { effectOfTemplate } from "../settings/template-effect";
import { Outline, outlineTemplate } from "../template/outline";
import { Boot } from "../tinkerbell/boot";
import { bootInterfaceOf } from "../tinkerbell/hardware";
import { KubeView } from "../tinkerbell/kube-view";
import { annotationOf, HardwareObject, TemplateObject } from "../tinkerbell/kubernetes";

/** What one machine is to run. */
export interface RunRequest {
  purpose: Run["purpose"];
  templateName: string;
  template?: TemplateObject;
  hardwareMap: Record<string, string>;
  boot: Boot;
  /** It has no BMC, and a person is asked to boot it. */
  byHand: boolean;
  byController: boolean;
  secret: boolean;
  install: Install;
}

const outlines = new WeakMap<TemplateObject, Outline>();

export function outlineOf(template: TemplateObject): Outline {
  const outline = outlines.get(template) ?? outlineTemplate(template.spec?.data ?? "");
  outlines.set(template, outline);
  return outline;
}

/** The name under which the machine's worker will call in. */
export function workerIdOf(kube: KubeView, hardware: HardwareObject): string | undefined {
  return (kube.dialect?.bootsWithAgentID && hardware.spec?.agentID) || bootInterfaceOf(hardware)?.dhcp?.mac;
}

/** How a rollout tells whether a template or its inputs have changed. */
export interface Digesting {
  /** Makes the digest of secret inputs; without it they are left out. */
  key?: string;
  /** The digest of a Template as the program declares it, which the cluster may not have yet. */
  declaredSource?: (name: string) => string | undefined;
}

function digestsOf(
  template: TemplateObject | undefined,
  hardwareMap: object,
  { hardwareMapIsSecret: mapIsSecret = false, node }: Settings,
  { key, declaredSource }: Digesting,
): Pick<Install, "digest" | "secretDigest"> {
  if (!template) return {};
  const source =
    declaredSource?.(template.metadata.name) ?? annotationOf(template, "source") ?? digest(template.spec?.data);
  const templateIsSecret = annotationOf(template, "secret") !== undefined;
  const secrecy = Number(templateIsSecret) + 2 * Number(mapIsSecret);
  // A node's digest without this mark covers our own script too, so the two cannot be compared.
  const mark = node ? "n" : "";
  const open = `${mark}${secrecy}:${digest([templateIsSecret ? "" : source, mapIsSecret ? "" : hardwareMap])}`;
  if (!key) return { digest: open };
  const mac = createHmac("sha256", key)
    .update(canonical([source, hardwareMap]))
    .digest("hex");
  return { digest: open, secretDigest: `${mark}${digest(key).slice(0, 8)}:${mac.slice(0, 24)}` };
}

export function requestFor(
  kube: KubeView,
  settings: Settings,
  hardware: HardwareObject,
  purpose: Run["purpose"],
  digesting: Digesting = {},
): RunRequest {
  const { namespace, hardwareMapIsSecret = false } = settings;
  const { name } = hardware.metadata;
  const override = Object.hasOwn(settings.overrides, name) ? settings.overrides[name] : undefined;
  const templateName =
    (purpose === "release" ? settings.onRelease.template : (override?.template ?? settings.template)) ?? "";
  const template = kube.get("Template", namespace, templateName);
  const inputs = { ...settings.hardwareMap, ...override?.hardwareMap };
  const pools =
    (override?.template ?? override?.hardwareMap)
      ? digestsOf(kube.get("Template", namespace, settings.template ?? ""), settings.hardwareMap, settings, {
          ...digesting,
          key: undefined,
        })
      : {};
  const byHand = !hardware.spec?.bmcRef && (settings.mayBootByHand || !settings.boot.mode);
  const mac = bootInterfaceOf(hardware)?.dhcp?.mac ?? "";
  const boot: Boot = {
    ...settings.boot,
    isoURL: settings.boot.isoURL?.replaceAll(":macAddress", mac.replaceAll(":", "-")),
    ...(purpose === "release" && { fromDisk: false, post: undefined }),
    ...(byHand &&
      settings.mayBootByHand && { mode: undefined, fromDisk: false, preparing: undefined, post: undefined }),
  };
  return {
    purpose,
    templateName,
    template,
    hardwareMap: { device_1: workerIdOf(kube, hardware) ?? "", ...inputs },
    boot,
    byHand,
    byController: settings.drivenBy === "controller" && (boot.toggle || boot.mode !== undefined),
    secret: hardwareMapIsSecret || annotationOf(template, "secret") !== undefined,
    install: {
      revision: settings.revision,
      memberRevision: override?.revision,
      clusterRevision: settings.clusterRevision,
      // A preview may not know the Template yet, and then knows nothing against it.
      template: (template ?? kube.dialect) && (templateName || undefined),
      actions: template && outlineOf(template).actions,
      ...effectOfTemplate(template, hardware),
      ...digestsOf(template, inputs, settings, digesting),
      poolDigest: pools.digest,
      image: settings.image,
      node: settings.node,
    },
  };
}
