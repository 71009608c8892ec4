import { render } from "preact";
import { adoptTokenFromAddress } from "./api";
import { App } from "./app";

adoptTokenFromAddress();
addEventListener("hashchange", adoptTokenFromAddress);
render(<App />, document.body);
