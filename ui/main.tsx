import { RouterProvider } from "@tanstack/react-router";
import { createRoot } from "react-dom/client";
import { redeemLink } from "./api/session.js";
import { createViewRouter } from "./app/router.js";

await redeemLink();
// A new link that is pasted into an open tab changes only the fragment, which loads no page.
addEventListener("hashchange", () => location.hash.startsWith("#secret=") && location.reload());

const root = document.getElementById("root");
if (root) createRoot(root).render(<RouterProvider router={createViewRouter()} />);
