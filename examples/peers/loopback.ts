// Preloaded, because the metrics servers of Envio and SQD have no setting for their host and would take every interface.
import { Server } from "node:net";

const listen = Server.prototype.listen;

Server.prototype.listen = function (this: Server, ...args: unknown[]): Server {
  if (typeof args[0] === "number" && typeof args[1] !== "string") {
    args.splice(1, 0, "127.0.0.1");
  }
  return Reflect.apply(listen, this, args);
};
