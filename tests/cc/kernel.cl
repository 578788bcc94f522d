kernel void scale(global int *values, int factor) {
  int i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  values[i] = values[i] * factor + 1;
}
