import * as z from "zod";
import * as values from "../common/values";

const device = z.enum(["pxe", "disk", "bios", "cdrom", "safe"]);
const efiBoot = z.boolean().optional();

export const bmcActionSchema = z
  .strictObject({
    powerAction: z.enum(["on", "off", "soft", "cycle", "reset"]),
    oneTimeBootDeviceAction: z.strictObject({ device: z.array(device).length(1), efiBoot }),
    bootDevice: z.strictObject({ device, persistent: z.boolean().optional(), efiBoot }),
    virtualMediaAction: z.strictObject({ kind: z.literal("CD").default("CD"), mediaURL: z.string().default("") }),
  })
  .partial()
  .refine((action) => Object.keys(action).length === 1, "must have exactly one key")
  .meta({ title: "BmcActionArgs", summary: "One of Rufio's actions.", oneKey: true });
export type BmcAction = z.output<typeof bmcActionSchema>;

/** Boot options with their synonyms resolved. */
export interface Boot {
  toggle: boolean;
  mode?: "netboot" | "iso" | "custom";
  isoURL?: string;
  preparing?: BmcAction[];
  post?: BmcAction[];
  fromDisk: boolean;
}

const MODES = { netboot: "netboot", iso: "iso", isoboot: "iso", customboot: "custom" } as const;

export const bootOptionsSchema = z
  .strictObject({
    toggleAllowNetboot: values.flag.describe("Opens netboot for the run, and closes it however the run ends."),
    oneTimeNetboot: values.flag.describe("Power-cycles the machine into the installer."),
    bootFromDisk: values.flag.describe("Boots the disk after a success."),
    bootMode: z
      .enum(["netboot", "iso", "isoboot", "customboot"])
      .optional()
      .describe("`netboot` is `oneTimeNetboot`. @default by `oneTimeNetboot`"),
    isoURL: z
      .url()
      .optional()
      .describe("For `isoboot`. `:macAddress` in it becomes the machine's boot MAC, with dashes."),
    custombootConfig: z
      .strictObject({
        preparingActions: z.array(bmcActionSchema).min(1).max(20),
        postActions: z.array(bmcActionSchema).max(20).optional(),
      })
      .optional()
      .describe("For `customboot`: what the BMC does before the run, and after a success."),
  })
  .superRefine(({ bootMode, oneTimeNetboot, isoURL, custombootConfig }, context) => {
    const mode = bootMode && MODES[bootMode];
    if (mode && oneTimeNetboot !== undefined && oneTimeNetboot !== (mode === "netboot")) {
      values.fault(context, "oneTimeNetboot", `contradicts bootMode ${bootMode}`);
    }
    if ((mode === "iso") !== Boolean(isoURL)) values.fault(context, "isoURL", 'goes with bootMode "isoboot"');
    if ((mode === "custom") !== Boolean(custombootConfig)) {
      values.fault(context, "custombootConfig", 'goes with bootMode "customboot"');
    }
  })
  .meta({
    title: "BootOptionsArgs",
    summary: "The first three default to false on a Workflow, and to true on pools and hosts.",
  });

/** `managed` resources, pools and hosts, netboot and return to the disk unless told otherwise. */
export function bootOf(options: z.output<typeof bootOptionsSchema> = {}, managed: boolean): Boot {
  const post = options.custombootConfig?.postActions;
  return {
    toggle: options.toggleAllowNetboot ?? managed,
    mode: options.bootMode ? MODES[options.bootMode] : (options.oneTimeNetboot ?? managed) ? "netboot" : undefined,
    isoURL: options.isoURL,
    preparing: options.custombootConfig?.preparingActions,
    post,
    fromDisk: options.bootFromDisk ?? (managed && !post?.length),
  };
}

export const EJECT: BmcAction = { virtualMediaAction: { kind: "CD", mediaURL: "" } };

const once = (to: z.output<typeof device>, efi: boolean): BmcAction => ({
  oneTimeBootDeviceAction: { device: [to], efiBoot: efi },
});

export function powerCycleInto(to: "pxe" | "disk", efi: boolean): BmcAction[] {
  return [{ powerAction: "off" }, once(to, efi), { powerAction: "on" }];
}

/** The Tasks that bring a machine into the installer. */
export function bootActions(boot: Boot, efi: boolean): BmcAction[] {
  if (boot.mode === "custom") return boot.preparing ?? [];
  if (boot.mode !== "iso") return powerCycleInto("pxe", efi);
  const insert: BmcAction = { virtualMediaAction: { kind: "CD", mediaURL: boot.isoURL ?? "" } };
  return [{ powerAction: "off" }, EJECT, insert, once("cdrom", efi), { powerAction: "on" }];
}

export function insertsMedia(boot: Boot): boolean {
  return boot.mode !== undefined && bootActions(boot, false).some((action) => action.virtualMediaAction?.mediaURL);
}

export function describeBmcAction(action: BmcAction | undefined): string {
  if (action?.powerAction) return `power ${action.powerAction}`;
  if (action?.virtualMediaAction) return action.virtualMediaAction.mediaURL ? "insert media" : "eject media";
  return `boot from ${action?.bootDevice?.device ?? action?.oneTimeBootDeviceAction?.device[0]}`;
}
