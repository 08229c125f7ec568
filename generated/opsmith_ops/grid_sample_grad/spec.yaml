# Derived by opsmith from the spec of grid_sample. Do not edit.
name: grid_sample_grad
doc: Gradients of grid_sample with respect to x and grid.
backward_of: grid_sample
params:
  mode: {type: choice, of: [bilinear, nearest], default: bilinear, doc: how the pixels around a point are mixed}
  padding_mode: {type: choice, of: [zeros, border], default: zeros, doc: what lies outside the image}
  align_corners: {type: bool, default: false, doc: put -1 and 1 at the centres of the corner pixels}
dims:
  H: {min: 1}
  W: {min: 1}
  Len2: {size: '2'}
inputs:
  x: {shape: N C H W, outside: 0}
  grid: {shape: N P Q Len2, values: '-1.25..1.25'}
  dy: {shape: N C P Q, default: 0}
outputs:
  dx: {shape: N C H W, dtype: like x}
  dgrid: {shape: N P Q Len2, dtype: like grid}
layouts:
  channels_last: [x, dy, dx]
compute: |
  row[n, p, q] = (round(clamp((grid[n, p, q, 1] + 1) / 2 * (H - 1) if align_corners else
      ((grid[n, p, q, 1] + 1) * H - 1) / 2, 0, H - 1) if padding_mode == "border" else
      clamp((grid[n, p, q, 1] + 1) / 2 * (H - 1) if align_corners else
      ((grid[n, p, q, 1] + 1) * H - 1) / 2, -2, H + 1)) if mode == "nearest" else
      clamp((grid[n, p, q, 1] + 1) / 2 * (H - 1) if align_corners else
      ((grid[n, p, q, 1] + 1) * H - 1) / 2, 0, H - 1) if padding_mode == "border" else
      clamp((grid[n, p, q, 1] + 1) / 2 * (H - 1) if align_corners else
      ((grid[n, p, q, 1] + 1) * H - 1) / 2, -2, H + 1))
  col[n, p, q] = (round(clamp((grid[n, p, q, 0] + 1) / 2 * (W - 1) if align_corners else
      ((grid[n, p, q, 0] + 1) * W - 1) / 2, 0, W - 1) if padding_mode == "border" else
      clamp((grid[n, p, q, 0] + 1) / 2 * (W - 1) if align_corners else
      ((grid[n, p, q, 0] + 1) * W - 1) / 2, -2, W + 1)) if mode == "nearest" else
      clamp((grid[n, p, q, 0] + 1) / 2 * (W - 1) if align_corners else
      ((grid[n, p, q, 0] + 1) * W - 1) / 2, 0, W - 1) if padding_mode == "border" else
      clamp((grid[n, p, q, 0] + 1) / 2 * (W - 1) if align_corners else
      ((grid[n, p, q, 0] + 1) * W - 1) / 2, -2, W + 1))
  y_part[n, p, q] = row[n, p, q] - floor(row[n, p, q])
  y_part2[n, p, q] = 1 - (row[n, p, q] - floor(row[n, p, q]))
  y_part3[n, p, q] = col[n, p, q] - floor(col[n, p, q])
  y_part4[n, p, q] = 1 - (col[n, p, q] - floor(col[n, p, q]))
  dx[n, c, h, w] = sum(dy[n, c, p, q] * (y_part[n, p, q] if len2 == 1 else y_part2[n, p, q])
      * (y_part3[n, p, q] if len22 == 1 else y_part4[n, p, q])
      for p in P for q in Q for len2 in Len2 for len22 in Len2
      if h == int(floor(row[n, p, q])) + len2 and w == int(floor(col[n, p, q])) + len22
      and (mode == "bilinear" or len2 + len22 == 0))
  dy_part3[n, p, q] = sum(dy[n, c, p, q]
      * x[n, c, int(floor(row[n, p, q])) + len2, int(floor(col[n, p, q])) + len22]
      * (y_part[n, p, q] if len2 == 1 else y_part2[n, p, q]) for c in C for len2 in Len2 for len22 in Len2
      if (mode == "bilinear" or len2 + len22 == 0) and len22 == 1)
  dy_part4[n, p, q] = sum(dy[n, c, p, q]
      * x[n, c, int(floor(row[n, p, q])) + len2, int(floor(col[n, p, q])) + len22]
      * (y_part[n, p, q] if len2 == 1 else y_part2[n, p, q]) for c in C for len2 in Len2 for len22 in Len2
      if (mode == "bilinear" or len2 + len22 == 0) and len22 != 1)
  dcol[n, p, q] = dy_part3[n, p, q] - dy_part4[n, p, q]
  dgrid_part[n, p, q, len2] = ((grid[n, p, q, len2] + 1) / 2 * (W - 1) if align_corners else
      ((grid[n, p, q, len2] + 1) * W - 1) / 2)
  dgrid_part2[n, p, q] = (W - 1) / 2 * dcol[n, p, q] if align_corners else W / 2 * dcol[n, p, q]
  dy_part[n, p, q] = sum(dy[n, c, p, q]
      * x[n, c, int(floor(row[n, p, q])) + len2, int(floor(col[n, p, q])) + len22]
      * (y_part3[n, p, q] if len22 == 1 else y_part4[n, p, q]) for c in C for len2 in Len2 for len22 in Len2
      if (mode == "bilinear" or len2 + len22 == 0) and len2 == 1)
  dy_part2[n, p, q] = sum(dy[n, c, p, q]
      * x[n, c, int(floor(row[n, p, q])) + len2, int(floor(col[n, p, q])) + len22]
      * (y_part3[n, p, q] if len22 == 1 else y_part4[n, p, q]) for c in C for len2 in Len2 for len22 in Len2
      if (mode == "bilinear" or len2 + len22 == 0) and len2 != 1)
  drow[n, p, q] = dy_part[n, p, q] - dy_part2[n, p, q]
  dgrid_part3[n, p, q, len2] = ((grid[n, p, q, len2] + 1) / 2 * (H - 1) if align_corners else
      ((grid[n, p, q, len2] + 1) * H - 1) / 2)
  dgrid_part4[n, p, q] = (H - 1) / 2 * drow[n, p, q] if align_corners else H / 2 * drow[n, p, q]
  dgrid[n, p, q, len2] = ((((dgrid_part2[n, p, q]
      if 0 <= dgrid_part[n, p, q, len2] and dgrid_part[n, p, q, len2] <= W - 1 else 0)
      if padding_mode == "border" else
      dgrid_part2[n, p, q] if -2 <= dgrid_part[n, p, q, len2] and dgrid_part[n, p, q, len2] <= W + 1 else 0)
      if len2 == 0 and dcol[n, p, q] != 0 and mode != "nearest" else 0)
      + (((dgrid_part4[n, p, q] if 0 <= dgrid_part3[n, p, q, len2]
      and dgrid_part3[n, p, q, len2] <= H - 1 else 0) if padding_mode == "border" else
      dgrid_part4[n, p, q] if -2 <= dgrid_part3[n, p, q, len2] and dgrid_part3[n, p, q, len2] <= H + 1 else
      0) if len2 == 1 and drow[n, p, q] != 0 and mode != "nearest" else 0))
