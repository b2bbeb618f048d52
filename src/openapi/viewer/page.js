// @ts-check

/** @type {(options: Record<string, string | boolean | null>) => void} */
const showViewer = Reflect.get(window, "SwaggerUIBundle");

showViewer({
  dom_id: "#viewer",
  url: location.pathname.replace(/docs\/*$/, "openapi.json"),
  deepLinking: true,
  tryItOutEnabled: true,
  validatorUrl: null,
});
