"""From a goal to a plan file.

`language` reads the goal and `index` the catalogue. `evidence` and `permission` say which capability may serve which
request, and `searching` explores those choices (`space`). `assembly` binds the inputs (`binding`) and ties conditions
to data (`grounding`); `wiring` draws the edges. From there every strategy shares one `pipeline`: `hardening`,
`review`, the checker, `ranking` and the `fallback`.
"""
