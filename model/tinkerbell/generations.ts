import { isObject, JsonObject, mapValues } from "../common/json";
import { BmcAction, Boot } from "./boot";
import { Kind, KINDS, KubeCondition, WorkflowObject } from "./kubernetes";
import { ActionResult, ConditionType, State } from "./outcome";

/** All that differs between Tinkerbell's generations is in this file. */
export interface Generation {
  label: string;
  /** The Workflow field that tells it from the generations below it. */
  marker?: string;
  /** `spec.bootOptions` in its dialect, or nothing if it cannot express them. */
  bootOptions: (boot: Boot) => JsonObject | undefined;
  /** The Jobs that its controller makes, the one that boots the machine first. */
  controllerJobs: (workflow: string, hardware: string, boot: Pick<Boot, "mode">) => string[];
  /** What its conditions call a BMC Job. */
  jobWord: "NetbootJob" | "BootJob";
  /** Whether its Rufio is held to five requests a second, so that each Task saved is time saved. */
  throttled: boolean;
  /** Its server and agent log each action with its variables. */
  logsVariables?: true;
}

function namedJobs(workflow: string, _hardware: string, { mode }: Pick<Boot, "mode">): string[] {
  const prefixes = {
    netboot: ["netboot"],
    iso: ["iso-mount", "iso-eject"],
    custom: ["customboot-preparing", "customboot-post"],
  };
  return mode ? prefixes[mode].map((prefix) => `${prefix}-${workflow}`) : [];
}

const GENERATIONS: Generation[] = [
  {
    label: "the Tinkerbell monorepo",
    marker: "status.currentState",
    bootOptions: ({ toggle, mode, isoURL, preparing, post }) => ({
      toggleAllowNetboot: toggle,
      bootMode: mode === "custom" ? "customboot" : mode,
      isoURL,
      // Before v0.22.1 an empty list fails the Workflow; switching on a machine that is on does nothing.
      custombootConfig: preparing && {
        preparingActions: preparing,
        postActions: post?.length ? post : [{ powerAction: "on" }],
      },
    }),
    controllerJobs: namedJobs,
    jobWord: "BootJob",
    throttled: false,
    logsVariables: true,
  },
  {
    label: "tink v0.11 to v0.12",
    marker: "spec.bootOptions.bootMode",
    bootOptions: ({ toggle, mode, isoURL }) =>
      mode === "custom" ? undefined : { toggleAllowNetboot: toggle, bootMode: mode, isoURL },
    controllerJobs: namedJobs,
    jobWord: "NetbootJob",
    throttled: true,
  },
  {
    label: "tink at PR #1000",
    marker: "spec.bootOptions.oneTimeNetboot",
    bootOptions: ({ toggle, mode }) =>
      mode && mode !== "netboot" ? undefined : { toggleAllowNetboot: toggle, oneTimeNetboot: mode === "netboot" },
    controllerJobs: (_workflow, hardware, { mode }) => (mode ? [`tink-controller-${hardware}-one-time-netboot`] : []),
    jobWord: "NetbootJob",
    throttled: true,
  },
  {
    label: "tink v0.10",
    bootOptions: () => undefined,
    controllerJobs: () => [],
    jobWord: "NetbootJob",
    throttled: true,
  },
];

export interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  format?: string;
  "x-kubernetes-group-version-kind"?: { group: string; version: string; kind: string }[];
}

/** What one cluster's Tinkerbell understands, learnt from the schemas that its API server publishes. */
export class Dialect {
  readonly generation: Generation;
  private readonly schemas: Partial<Record<Kind, Schema>> = {};

  constructor(schemas: Schema[]) {
    for (const schema of schemas) {
      const { group, version, kind } = schema["x-kubernetes-group-version-kind"]?.[0] ?? {};
      if (KINDS[kind as Kind]?.apiVersion === `${group}/${version}`) this.schemas[kind as Kind] = schema;
    }
    this.generation = GENERATIONS.find(({ marker }) => !marker || this.field("Workflow", marker)) as Generation;
  }

  private field(kind: Kind, path: string): Schema | undefined {
    const step = (schema: Schema | undefined, key: string): Schema | undefined =>
      (schema?.items ?? schema)?.properties?.[key];
    return path.split(".").reduce(step, this.schemas[kind]);
  }

  serves(kind: Kind): boolean {
    return kind === "Secret" || this.schemas[kind] !== undefined;
  }

  get hasConditions(): boolean {
    return this.field("Workflow", "status.conditions") !== undefined;
  }

  /** Smee hands `agentID` to the agent from v0.23.0, the release that also changed this format. */
  get bootsWithAgentID(): boolean {
    return this.field("Workflow", "spec.bootOptions.isoURL")?.format === "uri";
  }

  bootOptions(boot: Boot): JsonObject | undefined {
    if (boot.mode === "custom" && !this.field("Workflow", "spec.bootOptions.custombootConfig")) return undefined;
    return this.generation.bootOptions(boot);
  }

  /** The action as this Rufio takes it, or nothing if it cannot. */
  bmcAction(action: BmcAction): BmcAction | undefined {
    if (!action.bootDevice || this.field("Job", "spec.tasks.bootDevice")) return action;
    const { device, persistent, efiBoot } = action.bootDevice;
    return persistent ? undefined : { oneTimeBootDeviceAction: { device: [device], efiBoot } };
  }

  conditionName(type: ConditionType): string {
    return type.replace(/^Toggle/, "").replace(/^NetbootJob/, this.generation.jobWord);
  }

  /** `spec` without the fields that the CRD lacks, whose paths go to `onDrop`. */
  prune<T>(kind: Kind, spec: T, onDrop: (path: string) => void = () => undefined): T {
    const walk = (value: unknown, schema: Schema | undefined, path: string): unknown => {
      if (Array.isArray(value)) return value.map((item) => walk(item, schema?.items, path));
      const { properties } = schema ?? {};
      if (!properties || !isObject(value)) return value;
      const kept: JsonObject = {};
      for (const [key, inner] of Object.entries(value)) {
        if (Object.hasOwn(properties, key)) kept[key] = walk(inner, properties[key], `${path}.${key}`);
        else if (inner !== undefined) onDrop(`${path}.${key}`);
      }
      return kept;
    };
    return walk(spec, this.field(kind, "spec"), "spec") as T;
  }
}

/** A Workflow's status in the same words for every generation. */
export interface WorkflowView {
  stage: "unrendered" | "preparing" | "pending" | "running" | "ended";
  state: State;
  /** Whether any action has begun, so that the disks may have changed. */
  started: boolean;
  /** By the clock of the Tink server or of the machine, so never to be compared with another time. */
  startedAt?: number;
  /** By the API server's clock. */
  createdAt: number;
  /** The sum of its actions' timeouts, in milliseconds. */
  timeout: number;
  workers: string[];
  actions: ActionResult[];
  currentAction?: string;
  /** The controller's own words, which can quote the whole template. */
  renderError?: string;
  /** False under a v0.10 controller, whatever the CRD. */
  reportsConditions: boolean;
  netbootOpened: boolean;
  postFailed: boolean;
  /** The controller's words on why it could not prepare or finish the boot. */
  bootError?: string;
}

interface RawStatus {
  state?: string;
  conditions?: KubeCondition[];
  tasks?: {
    worker?: string;
    agentID?: string;
    actions?: {
      name: string;
      status?: string;
      state?: string;
      timeout?: number;
      startedAt?: string;
      executionStart?: string;
    }[];
  }[];
}

const STAGES: Record<string, [WorkflowView["stage"], State]> = {
  "": ["unrendered", "STATE_PENDING"],
  WAITING: ["preparing", "STATE_PENDING"],
  PREPARING: ["preparing", "STATE_PENDING"],
  PENDING: ["pending", "STATE_PENDING"],
  SUCCESS: ["ended", "STATE_SUCCESS"],
  FAILED: ["ended", "STATE_FAILED"],
  TIMEOUT: ["ended", "STATE_TIMEOUT"],
};

/** RUNNING, POST and any state that a later release may add count as running: they are never a success. */
function stageOf(state: string = ""): [WorkflowView["stage"], State] {
  return STAGES[state.replace(/^STATE_/, "")] ?? ["running", "STATE_RUNNING"];
}

export function viewWorkflow(workflow: WorkflowObject): WorkflowView {
  const { state: rawState, tasks = [], conditions = [] } = (workflow.status ?? {}) as RawStatus;
  const [stage, reported] = stageOf(rawState);
  const rawActions = tasks.flatMap((task) => task.actions ?? []);
  const actions = rawActions.map(({ name, status, state: own }) => ({ name, state: stageOf(status ?? own)[1] }));
  // The monorepo fails a Workflow for its last BMC Job, though the machine is installed.
  const postFailed =
    reported === "STATE_FAILED" && actions.length > 0 && actions.every((action) => action.state === "STATE_SUCCESS");
  const begun = actions.filter((action) => action.state !== "STATE_PENDING");
  const startedAt = Date.parse(rawActions[0]?.startedAt ?? rawActions[0]?.executionStart ?? "");
  const { rendered, opened } = mapValues({ rendered: "TemplateRenderedSuccess", opened: "AllowNetbootTrue" }, (type) =>
    conditions.find((condition) => condition.type === type),
  );
  return {
    stage,
    state: postFailed ? "STATE_SUCCESS" : reported,
    postFailed,
    started: begun.length > 0 || stage === "running",
    startedAt: startedAt > 0 ? startedAt : undefined,
    createdAt: Date.parse(workflow.metadata.creationTimestamp ?? ""),
    timeout: rawActions.reduce((sum, { timeout = 0 }) => sum + timeout * 1000, 0),
    workers: tasks.flatMap((task) => task.worker ?? task.agentID ?? []),
    actions,
    currentAction: begun.at(-1)?.name,
    renderError: rendered?.status === "False" && stage === "unrendered" ? rendered.message : undefined,
    reportsConditions: conditions.length > 0,
    netbootOpened: opened?.status === "True",
    bootError: conditions.findLast((condition) => condition !== rendered && condition.reason === "Error")?.message,
  };
}
