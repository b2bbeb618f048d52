# The configuration under which earlier releases stored the files beside this one. On each route, ann made 3 calls, bob 5
# and cy 7, over two runs of the gateway.
plans:
  free: { limits: { namesake: { rate: 100/month, routes: [GET /namesake] } } }
  pro: { limits: { namesake: { rate: 200/day, routes: [GET /namesake] } } }
accounts:
  ann: { plan: free, keys: [hashed(ann)] }
  bob: { plan: pro, keys: [hashed(bob)] }
  cy:
    plan: free
    keys: [hashed(cy)]
    overrides: { namesake: 300/month, fixed: 300/week, log: 300/day, sliding: 300/day, bucket: 300/year, short: 300/2hours }
routes:
  GET /namesake: { operation: A }
  GET /fixed: { operation: A, limits: { fixed: { rate: unlimited, plans: { free: 100/month, pro: 200/day } } } }
  GET /log: { operation: A, limits: { log: { rate: 100/day, algorithm: sliding_log, plans: { pro: 200/week } } } }
  GET /sliding: { operation: A, limits: { sliding: { rate: 100/month, algorithm: sliding_window, plans: { pro: 200/day } } } }
  GET /bucket: { operation: A, limits: { bucket: { rate: 100/month, burst: 100, plans: { pro: 200/week } } } }
  GET /short: { operation: A, limits: { short: { rate: 100/hour, plans: { pro: 200/15min } } } }
