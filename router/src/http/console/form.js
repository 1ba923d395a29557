// A form for a skill's arguments, from their schema.

import { parse } from "./api.js";
import { field, h } from "./dom.js";

/** A control, and a function that reads its value; `undefined` leaves the argument out. */
function control(name, schema, required) {
  const common = { required: required && "", placeholder: "default" in schema && JSON.stringify(schema.default) };
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const option = (choice, index) =>
      h("option", { value: index }, typeof choice === "string" ? choice : JSON.stringify(choice));
    const select = h("select", common, h("option", { value: "" }), choices.map(option));
    return [select, () => choices[select.value]];
  }
  const input = h(["string", "number", "integer"].includes(schema.type) ? "input" : "textarea", common);
  const read = () => {
    if (input.value === "") return undefined;
    try {
      return schema.type === "string" ? input.value : parse(input.value);
    } catch (error) {
      throw new Error(`${name} must be ${schema.type ?? "a value"} in JSON: ${error.message}`);
    }
  };
  return [input, read];
}

/** @param {object} schema @returns {{fields: Element[], read: () => unknown}} */
export function argumentsForm(schema) {
  const properties = Object.entries(schema.properties ?? {});
  if (!properties.length || ["anyOf", "oneOf", "allOf", "$ref"].some((key) => key in schema)) {
    const [input, read] = control("Arguments", { default: {} }, false);
    return { fields: [field("Arguments", input, "As JSON.")], read };
  }
  const parts = properties.map(([name, written]) => {
    const [own, required] = [Object(written), (schema.required ?? []).includes(name)];
    const [input, read] = control(name, own, required && !("default" in own));
    const hint = [own.type, required && "required", own.description].filter(Boolean).join(" · ");
    return { name, read, element: field(name, input, hint) };
  });
  return {
    fields: parts.map((part) => part.element),
    read: () => Object.fromEntries(parts.map((part) => [part.name, part.read()])),
  };
}
