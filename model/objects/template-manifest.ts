import { TemplateEffect } from "../settings/template-effect";
import { ANNOTATIONS, KubeObject } from "../tinkerbell/kubernetes";

export interface DeclaredTemplate {
  namespace: string;
  data: string;
  source: string;
  effect?: TemplateEffect;
  secret?: boolean;
}

export function templateManifest(
  name: string,
  { namespace, data, source, effect, secret }: DeclaredTemplate,
): KubeObject {
  const annotations = {
    [ANNOTATIONS.source]: source,
    ...(effect && { [ANNOTATIONS.effect]: JSON.stringify(effect) }),
    ...(secret && { [ANNOTATIONS.secret]: "true" }),
  };
  return { metadata: { name, namespace, annotations }, spec: { data } } as KubeObject;
}
