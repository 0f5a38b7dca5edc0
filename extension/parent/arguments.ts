import { type TUnsafe, Type } from "typebox";

/** A plain string enum: some providers reject schemas with unions. */
export function oneOf<const T extends string>(values: T[], description?: string): TUnsafe<T> {
  return Type.Unsafe<T>({ type: "string", enum: values, description });
}

/** Some models fill every optional field. Null and empty values mean the same as absent ones. */
export function withoutBlanks<T>(args: unknown): T {
  return Object.fromEntries(Object.entries(args ?? {}).filter(([, value]) => value !== null && value !== "")) as T;
}
