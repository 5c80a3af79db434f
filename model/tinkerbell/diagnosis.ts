import { BmcAction, describeBmcAction } from "./boot";
import { bootInterfaceOf, bootsWithUefi } from "./hardware";
import { BmcMachineObject, HardwareObject, JobObject, trueCondition } from "./kubernetes";

export interface BmcFault {
  message: string;
  /** Trying again could lock the account. */
  refusedPassword: boolean;
  /** Whether an earlier Task of the Job had already acted on the machine. */
  touched: boolean;
  /** The index of a soft power-off that was sent: over Redfish, Rufio reports each one as a failure. */
  softOffAt?: number;
  /** It would not switch on just after it was switched off. Rufio takes `PoweringOff` for off, so it may only be slow. */
  mayBePoweringOff?: boolean;
}

const REFUSED =
  /\b40[13]\b(?![\d.]|:\d|\/)|unauthori[sz]ed|authentication fail|invalid (user|cred)|Unable to establish (IPMI|LAN)/i;
const UNREACHABLE = /connection refused|no route|timeout|timed out|deadline exceeded|no such host|unreachable|EOF/i;
const MAX_CHARACTERS = 300;

/** Rufio reports one line for every protocol that it tried; only the machine's own says anything. */
export function usefulBmcLine(error: string, bmc: BmcMachineObject | undefined): string {
  const options = bmc?.spec?.connection?.providerOptions;
  const own = options?.preferredOrder?.[0] ?? (options?.ipmitool && !options.redfish ? "ipmitool" : "gofish");
  const entries = error.split(/\n\s*\* /).map((entry) => entry.replace(/\s+/g, " ").trim());
  const line =
    entries.find((entry) => entry.startsWith(`provider: ${own}:`)) ??
    entries.find((entry) => entry.startsWith("provider: ") && REFUSED.test(entry)) ??
    entries.find((entry) => entry.startsWith("provider: ")) ??
    entries.join(" ");
  return line.replace(/^provider: \w+: /, "").slice(0, MAX_CHARACTERS);
}

export function refusesPassword(line: string): boolean {
  return REFUSED.test(line.replace(/"?https?:\S+|\S+:\d+\b/g, ""));
}

/** Which of a failed Job's Tasks failed; the Job only names it. */
export function failedTaskIndex(job: JobObject): number {
  return Number(/-task-(\d+)/.exec(trueCondition(job.status?.conditions, "Failed")?.message ?? "")?.[1] ?? 0);
}

export function diagnoseJob(job: JobObject, task: JobObject | undefined, bmc: BmcMachineObject | undefined): BmcFault {
  const index = failedTaskIndex(job);
  const failure = trueCondition(task?.status?.conditions, "Failed") ?? trueCondition(job.status?.conditions, "Failed");
  const line = usefulBmcLine(failure?.message ?? "", bmc);
  const action = (job.spec?.tasks as BmcAction[] | undefined)?.[index];
  const step = describeBmcAction(action);
  const softOffAt =
    action?.powerAction === "soft" && /provider: \w+, failed to set power state/.test(failure?.message ?? "")
      ? index
      : undefined;
  const refusedPassword = refusesPassword(line);
  // ipmitool has one message for a wrong password and for its look-alikes.
  const orElse = /IPMI|LAN/.test(line) ? ", or the cipher suite, or has IPMI switched off" : "";
  const message = refusedPassword
    ? `the BMC refused the password${orElse} (${step}): ${line}. Correct bmc.username and bmc.password; it was not tried again, ` +
      "which could lock the account"
    : UNREACHABLE.test(line)
      ? `the BMC cannot be reached (${step}): ${line}. Check bmc.address, and that the BMC is up and Rufio can reach it`
      : `the BMC could not ${step}: ${line}. Look at the BMC's own log`;
  const mayBePoweringOff = index > 0 && action?.powerAction === "on" && !UNREACHABLE.test(line);
  return { message, refusedPassword, touched: index > 0 || softOffAt !== undefined, softOffAt, mayBePoweringOff };
}

const YAML_REASON = /yaml: (unmarshal errors:\s+)?line \d+: [^\n,]*/g;
const RENDER_REASONS = [
  /template: [\w-]+:\d+(:\d+)?: [^\n]*/,
  /(template|hardware) not found[^\n]*/i,
  /(invalid action image|two \w+ in a \w+ cannot have same name|template must have at least one task)/,
  /(name|task name|action name) cannot (be empty|have more than \d+ characters)/,
  /failed to render template, empty hardware address|empty worker|worker[\w ]* empty/,
];

/**
 * The reason in a render error. The rest can be the whole template, or all its data, so only known forms pass,
 * and without the values that they quote.
 */
export function renderReason(message: string, templateIsSecret: boolean): string {
  const found = RENDER_REASONS.map((pattern) => pattern.exec(message)).filter((match) => match !== null);
  const quotesDocument = message.includes("parsing yaml data");
  const reason = quotesDocument ? message.match(YAML_REASON)?.at(-1) : found.sort((a, b) => a.index - b.index)[0]?.[0];
  if (reason === undefined) return "the controller's message is withheld, as it may quote secrets; see its log";
  const withoutValues = reason.replace(/`[^`]*`?/g, "…").replace(/(error calling (?!index)\w+): .*/, "$1");
  const safe = templateIsSecret ? withoutValues.replace(/<.*>|(?<!for key )"(?!$)[^"]*"/g, "…") : withoutValues;
  return safe.replace(/\s+/g, " ").slice(0, MAX_CHARACTERS);
}

/** What to check when a machine was sent to the network and its worker never called in, the likeliest first. */
export function whyNoCallIn(hardware: HardwareObject): string {
  const { mac, ip, name_servers: nameServers, vlan_id: vlan } = bootInterfaceOf(hardware)?.dhcp ?? {};
  const checks = [
    `that its firmware boots ${bootsWithUefi(hardware) ? "by UEFI" : "by BIOS"}, as \`uefi\` says, and may boot from the network`,
    ip
      ? "that Smee gets its DHCP requests, and that no other server answers them unless Smee is in a proxy mode"
      : "that Smee is in a proxy mode, as in its default mode it answers no interface without an `ip`",
    `that it boots through ${mac}, and no other NIC`,
    nameServers?.length
      ? "that its name servers resolve the registry"
      : "that it needs no name servers: it has no `nameServers`, and then Smee gives the installer none",
    vlan ? `that its switch port carries VLAN ${vlan}` : "that its switch port needs no `vlan`",
  ];
  return `Check ${checks.map((check, index) => `(${index + 1}) ${check}`).join("; ")}`;
}
