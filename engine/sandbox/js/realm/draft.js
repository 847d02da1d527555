import { noteChange, noteDraft, noteRead } from "./integers.js";

/**
 * A private copy of JSON data that costs only as much as is read of it.
 *
 * Scripts may change what they are given, and a large item may be read once for each of many small ones. So a draft
 * reads through to the original, and copies one level of it when it is first changed or listed.
 */
export function draft(original) {
  if (typeof original !== "object" || original === null) return original;
  const proxy = new Proxy(Array.isArray(original) ? [] : {}, new Draft(original));
  noteDraft(proxy, original);
  return proxy;
}

class Draft {
  #original;
  #children;

  constructor(original) {
    this.#original = original;
  }

  get(copy, key, receiver) {
    return this.#original && Object.hasOwn(this.#original, key) ? this.#child(key) : Reflect.get(copy, key, receiver);
  }

  has(copy, key) {
    return key in (this.#original ?? copy);
  }

  set(copy, key, value, receiver) {
    noteChange(receiver);
    return Reflect.set(this.#filled(copy), key, value);
  }

  defineProperty(copy, key, descriptor) {
    return Reflect.defineProperty(this.#filled(copy), key, descriptor);
  }

  deleteProperty(copy, key) {
    return Reflect.deleteProperty(this.#filled(copy), key);
  }

  getOwnPropertyDescriptor(copy, key) {
    return Reflect.getOwnPropertyDescriptor(this.#filled(copy), key);
  }

  ownKeys(copy) {
    return Reflect.ownKeys(this.#filled(copy));
  }

  preventExtensions(copy) {
    return Reflect.preventExtensions(this.#filled(copy));
  }

  #child(key) {
    const value = this.#original[key];
    if (typeof value === "number") noteRead(this.#original, key);
    if (typeof value !== "object" || value === null) return value;
    this.#children ??= new Map();
    if (!this.#children.has(key)) this.#children.set(key, draft(value));
    return this.#children.get(key);
  }

  #filled(copy) {
    if (!this.#original) return copy;
    for (const key of Array.isArray(copy) ? this.#original.keys() : Object.keys(this.#original)) {
      // Until it is a field, assigning to __proto__ sets the prototype.
      if (key === "__proto__") {
        Object.defineProperty(copy, key, { writable: true, enumerable: true, configurable: true });
      }
      noteRead(this.#original, key);
      copy[key] = this.#children?.get(String(key)) ?? draft(this.#original[key]);
    }
    this.#original = this.#children = undefined;
    return copy;
  }
}
