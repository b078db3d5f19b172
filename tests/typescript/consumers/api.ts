/** Uses the types that openapi-typescript wrote, on the service at RP_DAG_URL. */

import createClient from "openapi-fetch";
import type { components, paths } from "rp-dag-client/api";

const api = createClient<paths>({ baseUrl: process.env.RP_DAG_URL });

const body = { name: "Unpack", topic: "file.*", script: "workflows/a.js", params: { depth: 2 } };
const created = await api.POST("/v1/triggers", { body });
const trigger: components["schemas"]["Trigger"] | undefined = created.data;
const failed = await api.GET("/v1/executions", { params: { query: { status: ["failed"] } } });
const tree = await api.GET("/v1/executions/{id}/tree", { params: { path: { id: "bad" } } });
const absent = await api.GET("/v1/executions/{id}", { params: { path: { id: "absent" } } });

console.log(
  JSON.stringify([
    trigger?.params?.depth,
    failed.data?.items.map((run) => run.id),
    tree.data?.rows[0]?.derived?.cancelled,
    absent.error?.status,
  ]),
);

export function mistakes() {
  // @ts-expect-error There is no such route.
  api.GET("/v1/absent");
  // @ts-expect-error The query parameters are typed, although openapi.yaml does not hold them.
  api.GET("/v1/executions", { params: { query: { limit: "ten" } } });
}
