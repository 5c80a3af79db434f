import * as z from "zod";
import * as values from "../../common/values";
import { inAnyCase, refused, skipped, text, whole, withoutEffect } from "../../formats/fields";
import { nmstateSchema } from "../../network/nmstate";
import { bmcFields, hintFields, hostFields } from "./metal3";

// Every field of OpenShift's install-config. Inventory and Cluster each override the fields that they use.

export const poolFields = {
  name: text,
  ...withoutEffect("replicas architecture hyperthreading platform diskSetup fencing osImageStream management"),
};

export const networkingFields = withoutEffect(`machineNetwork clusterNetwork serviceNetwork machineCIDR clusterNetworks
  serviceCIDR clusterNetworkMTU networkType type ovnKubernetesConfig`);

export const configFields = {
  ...withoutEffect(`apiVersion kind metadata baseDomain sshKey pullSecret proxy additionalTrustBundle
    additionalTrustBundlePolicy imageContentSources imageDigestSources publish operatorPublishingStrategy fips
    cpuPartitioningMode credentialsMode capabilities featureSet featureGates osImageStream pki`),
  ...refused("bootstrapInPlace", "name the disk in the host's rootDeviceHints, or in the inventory"),
};

export const baremetalSchema = inAnyCase({
  // Each host is checked later, so that its faults can name it. Wrapping the list in a function skips it here.
  hosts: z
    .array(z.unknown())
    .transform((hosts) => () => hosts)
    .optional(),
  provisioningNetwork: z.enum(["", "Managed", "Unmanaged", "Disabled"]).optional(),
  provisioningNetworkInterface: text,
  ...withoutEffect(`apiVIP apiVIPs ingressVIP ingressVIPs loadBalancer dnsRecordsType additionalNTPServers bmcVerifyCA
    libvirtURI externalBridge externalMACAddress provisioningBridge provisioningMACAddress provisioningNetworkCIDR
    provisioningNetworkGateway provisioningDHCPRange provisioningDHCPExternal provisioningHostIP clusterProvisioningIP
    bootstrapProvisioningIP bootstrapExternalStaticIP bootstrapExternalStaticGateway bootstrapExternalStaticDNS
    bootstrapOSImage clusterOSImage defaultMachinePlatform`),
});

const pool = inAnyCase({ ...poolFields, replicas: whole(0).optional(), architecture: text });

export const inventoryConfigSchema = inAnyCase({
  ...configFields,
  controlPlane: pool.optional(),
  arbiter: pool.optional(),
  compute: z.array(pool).optional(),
  networking: inAnyCase({ ...networkingFields }).optional(),
  platform: inAnyCase({ baremetal: baremetalSchema.optional(), none: skipped, external: skipped }).optional(),
});

export const hostSchema = inAnyCase({
  ...hostFields,
  name: values.scalarText,
  role: z.enum(["master", "arbiter", "worker", ""]).optional(),
  bmc: inAnyCase({ ...bmcFields, username: text, password: text }).optional(),
  rootDeviceHints: inAnyCase(hintFields).optional(),
  networkConfig: nmstateSchema.optional(),
});
