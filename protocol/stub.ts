/** The provider's resources. These names are stored in users' state. */
export type ResourceType =
  | "StackId"
  | "Objects"
  | "Lease"
  | "Rollout"
  | "Verdict"
  | "Power"
  | "Labels"
  | "Pki"
  | "Kubeconfig"
  | "UpgradeSurvey"
  | UpgradeGateType;
export type UpgradeGateType = "CrdsServed" | "RightsGranted" | "ImagesRunning";

export const tokenOf = (type: ResourceType): string => `pulumi-nodejs:dynamic/tinkerbell:${type}`;

/** The code that Pulumi stores with each resource: it only loads the installed package. */
export function stubFor(type: ResourceType): string {
  const load = 'require("module").createRequire(process.cwd() + "/")("pulumi-tinkerbell/provider")';
  return `exports.handler = () => ${load}.${type};`;
}

/** How Pulumi spells a value that a preview cannot know. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isUnknown(...inputs: unknown[]): boolean {
  return inputs.includes(UNKNOWN);
}
