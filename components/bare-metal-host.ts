import * as pulumi from "@pulumi/pulumi";
import { digest } from "../model/common/json";
import { parse } from "../model/common/values";
import {
  HostErrorType,
  HostObservation,
  hostStatusOf,
  OperationalStatus,
  ProvisioningState,
} from "../model/rollout/host-status";
import { standingOf } from "../model/rollout/report";
import { hostSchema, hostSpecOf } from "../model/settings/host";
import { decode, encode } from "../protocol";
import { BareMetalHostArgs, HardwareArgs, HardwareDetails } from "./args.generated";
import { Hardware } from "./hardware";
import { fieldsOf } from "./internal/inputs";
import { declareRollout, namespaceFor } from "./internal/rollout";
import { SingleRun, soleReport } from "./internal/run-outputs";
import { Scope } from "./internal/scope";
import { Template } from "./template";

export const STATUS_KEYS = [
  "provisioningState",
  "operationalStatus",
  "errorType",
  "errorMessage",
  "poweredOn",
  "hardwareDetails",
  "provisionedImage",
  "credentialsAccepted",
  "available",
  "lastUpdated",
] as const;

/** A machine as Metal3 describes one: an image and a power state. docs/metal3.md lists the values of its outputs. */
export class BareMetalHost extends SingleRun {
  readonly provisioningState!: pulumi.Output<ProvisioningState>;
  readonly operationalStatus!: pulumi.Output<OperationalStatus>;
  readonly errorType!: pulumi.Output<HostErrorType | undefined>;
  readonly errorMessage!: pulumi.Output<string | undefined>;
  readonly poweredOn!: pulumi.Output<boolean | undefined>;
  readonly hardwareDetails!: pulumi.Output<HardwareDetails | undefined>;
  readonly provisionedImage!: pulumi.Output<{ url: string; checksum: string } | undefined>;
  /** Whether the BMC took the current password; unknown if it cannot be reached. */
  readonly credentialsAccepted!: pulumi.Output<boolean | undefined>;
  /** It has no consumer and no error. */
  readonly available!: pulumi.Output<boolean>;
  readonly lastUpdated!: pulumi.Output<string | undefined>;

  constructor(name: string, args: BareMetalHostArgs, opts?: pulumi.ComponentResourceOptions) {
    super("tinkerbell:index:BareMetalHost", name, {}, opts);
    const scope = new Scope(this, "BareMetalHost", name, opts);
    const { registry, ...given } = args ?? {};
    const only = (own: boolean): object =>
      Object.fromEntries(Object.entries(given).filter(([key]) => key in hostSchema.shape === own));
    const hardware = new Hardware(
      name,
      { ...(only(false) as HardwareArgs), namespace: args?.namespace },
      { parent: this },
    );
    const namespace = namespaceFor(scope, args?.namespace, hardware);
    const template =
      args?.image && new Template(`${name}-image`, { namespace, registry, cloudImage: args.image }, { parent: this });
    const compiled = scope.compile(
      { ...only(true), namespace, hardware, template },
      ({ value, secretPaths, markedPaths }) => {
        const host = parse(hostSchema, value);
        const imageIsSecret = markedPaths.some(
          ([key, field = "url"]) => key === "image" && ["url", "checksum"].includes(field),
        );
        const spec = hostSpecOf(host, imageIsSecret);
        return {
          ...spec,
          secretPaths,
          power: { name: host.hardware, namespace: host.namespace, online: host.online, timeouts: host.timeouts },
        };
      },
    );

    let sighting!: pulumi.Output<HostObservation>;
    const results = declareRollout(scope, compiled, {
      after: args?.after,
      choosing: {
        ...args,
        namespace,
        members: (args?.image ?? args?.externallyProvisioned) ? [hardware] : [],
        claims: false,
      },
      followedBy: (ran) => {
        // Each run changes the power, so it is set again afterwards.
        const after = ran.apply((get) => digest(standingOf(soleReport(get())).claim?.last));
        const refused = ran.apply((get) => (get().refusal ? true : undefined));
        const host = compiled.apply((get) => encode(get().power));
        const power = scope.dynamic(
          "Power",
          { connection: scope.connection, host, after, refused },
          { outputs: { sighting: "plain" } },
        );
        sighting = power.sighting.apply((text) => decode(text));
        return sighting.apply(
          ({ registrationError, powerError }) =>
            (registrationError ?? powerError) && `${name}: power: ${registrationError ?? powerError}`,
        );
      },
    });
    this.publish(results);
    const status = pulumi.all([results, sighting]).apply(([get, seen]) => hostStatusOf(soleReport(get()), seen));
    Object.assign(this, fieldsOf(status, STATUS_KEYS));
    // A secret image is not in the record.
    const isCurrent = pulumi.all([results, compiled]).apply(([ran, get]) => {
      const report = soleReport(ran());
      const { claim, installed } = standingOf(report);
      const revision = Object.values(get().settings.overrides)[0]?.revision;
      return installed && !claim?.external && !report.outdated && installed.install.memberRevision === revision;
    });
    this.provisionedImage = pulumi
      .all([this.provisionedImage, isCurrent])
      .apply(([recorded, current]) =>
        recorded || !current || !args.image
          ? pulumi.output(recorded)
          : pulumi.secret(args.image).apply(({ url, checksum }) => ({ url, checksum })),
      );
    this.registerOutputs();
  }
}
