import { Hono } from "hono";

// Ponder does not start without an API.
const app: Hono = new Hono();

export default app;
