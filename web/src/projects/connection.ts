// Opening IndexedDB, and writing to it all or nothing.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";

/** Gives a function that opens the database, or hands out the connection that is open already. */
export function connector<Schema extends DBSchema>(
  name: string,
  upgrade: (created: IDBPDatabase<Schema>) => void,
): () => Promise<IDBPDatabase<Schema>> {
  let connection: Promise<IDBPDatabase<Schema>> | undefined;
  const forget = () => {
    connection?.then((old) => old.close()).catch(() => {});
    connection = undefined;
  };
  return async () => {
    connection ??= openDB<Schema>(name, 1, { upgrade, blocking: forget, terminated: forget });
    connection.catch(forget);
    return connection;
  };
}

/** Resolves when all that `work` did is committed. A request that throws would leave its transaction open. */
export async function whole<Result>(
  transaction: Pick<IDBTransaction, "abort" | "error"> & { done: Promise<void> },
  work: () => Promise<Result>,
): Promise<Result> {
  function undo(error: unknown): never {
    if (!transaction.error) transaction.abort();
    throw error;
  }
  const [result] = await Promise.all([work().catch(undo), transaction.done]);
  return result;
}
