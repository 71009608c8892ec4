// The address holds the page and its settings, so that any view can be linked to.

import { useEffect, useState } from "preact/hooks";

export type Route = { page: string; params: URLSearchParams };

export function link(page: string, params?: URLSearchParams | Record<string, string>): string {
  const query = new URLSearchParams(params).toString();
  return `#/${page}${query && `?${query}`}`;
}

export function currentRoute(): Route {
  const [, page, query] = /^#\/(\w+)\??(.*)$/.exec(location.hash) ?? [];
  return { page: page ?? "explore", params: new URLSearchParams(query) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
