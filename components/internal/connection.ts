import * as pulumi from "@pulumi/pulumi";
import { Connection, encode, Json } from "../../protocol";
import { secretIf } from "./inputs";
import { rawValueOf } from "./sdk";

type Setting = pulumi.Output<string | undefined>;

function given(setting: Setting): Setting {
  return pulumi.output(rawValueOf(setting).then((value) => (value === undefined ? undefined : setting)));
}

export function providerOf(component: pulumi.Resource): pulumi.ProviderResource | undefined {
  return component.getProvider("kubernetes:core/v1:Secret");
}

/** The cluster that a @pulumi/kubernetes resource under `component` would use. */
export function connectionOf(component: pulumi.Resource): pulumi.Output<Json<Connection>> {
  const config = new pulumi.Config("kubernetes");
  // A k8s.Provider declares no outputs, yet has its inputs as properties.
  const provider = providerOf(component) as Record<keyof Connection, Setting> | undefined;
  const setting = (key: keyof Connection): pulumi.Input<string | undefined> =>
    provider ? given(provider[key]) : config.get(key);
  return pulumi
    .all([setting("kubeconfig"), setting("context"), setting("cluster")])
    .apply(([kubeconfig, context, cluster]) => {
      const connection: Connection = { kubeconfig, context, cluster };
      return secretIf(/[\n{]/.test(kubeconfig ?? ""), encode(connection));
    });
}

export function defaultNamespace(): string {
  return new pulumi.Config("tinkerbell").get("namespace") ?? "tink-system";
}
