import { randomBytes } from "node:crypto";
import { localNameOf, Owner, withStackId } from "../../model/common/owner";
import { redact } from "../../model/common/problems";
import { Connection, Context, decode, isUnknown, Json, ResourceType } from "../../protocol";
import { Clock, systemClock } from "../kube/clock";
import { Level, Log } from "./engine";
import { Notes } from "./notes";
import { Program } from "./program";
import { SharedState } from "./shared-state";

export function randomId(bytes: number = 6): string {
  return randomBytes(bytes).toString("hex");
}

/** What the resources of one `pulumi` command share. One provider process serves one command. */
export class Command {
  /** Marks the runs that this process drives. */
  readonly driver = randomId();
  readonly program = new Program();
  readonly notes = new Notes();
  private readonly secrets = new Set<string>();
  private readonly clustersByConnection = new Map<string, SharedState>();

  constructor(
    private readonly log: Log,
    private readonly clock: Clock = systemClock,
  ) {}

  /** Inputs or outputs, with the stack's id in their owner. A preview of a new stack makes one up. */
  identified<T extends { owner: Owner; stack?: string }>(props: T): T {
    return { ...props, owner: withStackId(props.owner, isUnknown(props.stack) ? this.driver : props.stack) };
  }

  /** Takes the context out of a resource's inputs, and keeps it for the calls that follow `check`. */
  admit<T extends { owner: Owner; context?: Json<Context> }>(type: ResourceType, news: T): T {
    const { context: text, ...inputs } = news;
    if (text === undefined || isUnknown(text)) return inputs as T;
    const context = decode(text);
    this.program.add(type, news.owner, context);
    this.keepSecret(context.secrets ?? []);
    return inputs as T;
  }

  /** A rollout of the program that has yet to choose its machines, if there is one. */
  unplannedRollout(): Owner | undefined {
    const { rollouts } = this.program;
    const { planned } = this.notes;
    return planned.size < rollouts.length ? rollouts.findLast((owner) => !planned.has(localNameOf(owner))) : undefined;
  }

  allClusters(): SharedState[] {
    return [...this.clustersByConnection.values()];
  }

  shared(connection: Json<Connection>): SharedState {
    const shared = this.clustersByConnection.get(connection) ?? new SharedState(connection, this.clock);
    this.clustersByConnection.set(connection, shared);
    return shared;
  }

  keepSecret(secrets: string[]): void {
    for (const secret of secrets) this.secrets.add(secret);
  }

  readonly redact = (text: string): string => redact(text, [...this.secrets]);

  say(type: ResourceType, owner: Owner, level: Level, message: string): Promise<void> {
    return this.log(this.program.contextOf(type, owner).urn, level, this.redact(message));
  }

  stop(): void {
    for (const shared of this.clustersByConnection.values()) shared.stop();
  }
}
