"""Every PyTorch function that a client may name. Adding an operation is adding a word here.

Nothing on these lists touches a file, a pointer or a callable. Those that need care (uninitialised
memory, raw strides, sparse indices) are replaced by guarded versions in `guards`. A name that the
installed PyTorch lacks is left out.
"""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# `torch.name`, `Tensor.name`, and the in-place `name_` of either wherever PyTorch has it.
POINTWISE = words("""
    abs absolute acos acosh add addcdiv addcmul angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh
    asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
    bitwise_xor ceil clamp clamp_max clamp_min clip conj_physical copysign cos cosh deg2rad digamma div
    divide eq erf erfc erfinv exp exp2 expm1 fill fix float_power floor floor_divide fmax fmin fmod frac
    frexp gcd ge greater greater_equal gt hardshrink heaviside hypot i0 igamma igammac isclose isfinite isinf
    isnan isneginf isposinf isreal lcm ldexp le lerp less less_equal lgamma log log10 log1p log2 logaddexp
    logaddexp2 logical_and logical_not logical_or logical_xor logit lt masked_fill maximum minimum mul
    multiply nan_to_num ne neg negative nextafter not_equal positive pow rad2deg reciprocal relu remainder
    round rsqrt rsub sgn sigmoid sign signbit sin sinc sinh sqrt square sub subtract tan tanh true_divide
    trunc where xlogy zero
""")

# PyTorch has removed these, and their errors say what to call instead.
REMOVED = words("eig lstsq matrix_rank solve symeig")

GENERAL = REMOVED | words("""
    addbmm addmm addmv addr adjoint all allclose amax amin aminmax any argmax argmin argsort argwhere
    as_strided as_strided_scatter baddbmm bernoulli bincount bmm broadcast_to cholesky cholesky_inverse
    cholesky_solve chunk clone conj corrcoef count_nonzero cov cross cummax cummin cumprod cumsum det detach
    diag diag_embed diagflat diagonal diagonal_scatter diff dist dot dsplit equal flatten flip fliplr flipud
    gather geqrf ger hash_tensor histc histogram hsplit index_add index_copy index_fill index_put
    index_reduce index_select inner inverse is_nonzero is_same_size istft kron kthvalue log_softmax
    logcumsumexp logdet logsumexp lu lu_solve masked_scatter masked_select matmul matrix_exp matrix_power max
    mean median min mm mode moveaxis movedim msort multinomial mv mvlgamma nanmean nanmedian nanquantile
    nansum narrow narrow_copy nonzero nonzero_static norm orgqr ormqr outer permute pinverse polygamma prelu
    prod put qr quantile ravel renorm repeat_interleave reshape resolve_conj resolve_neg roll rot90 scatter
    scatter_add scatter_reduce select select_scatter slice_scatter slogdet softmax sort split
    split_with_sizes squeeze std stft sum svd swapaxes swapdims t take take_along_dim tensor_split tile topk
    trace transpose triangular_solve tril triu unbind unflatten unique unique_consecutive unsqueeze var vdot
    vsplit
""")

FACTORIES = words("""
    arange bartlett_window blackman_window empty empty_permuted empty_strided eye full hamming_window
    hann_window kaiser_window linspace logspace ones rand randint randn randperm range scalar_tensor tensor
    tril_indices triu_indices zeros
""")

# Only under `torch`.
FUNCTIONS = words("""
    adaptive_avg_pool1d adaptive_max_pool1d affine_grid_generator alias_copy alpha_dropout as_strided_copy
    atleast_1d atleast_2d atleast_3d avg_pool1d batch_norm bilinear binary_cross_entropy_with_logits binomial
    block_diag broadcast_shapes broadcast_tensors bucketize can_cast cartesian_prod cat cdist celu
    chain_matmul channel_shuffle column_stack combinations complex concat concatenate constant_pad_nd conv1d
    conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution
    cosine_embedding_loss cosine_similarity ctc_loss cumulative_trapezoid diagonal_copy dropout dstack einsum
    embedding embedding_bag embedding_renorm empty_like expand_copy feature_alpha_dropout feature_dropout
    full_like gradient grid_sampler grid_sampler_2d grid_sampler_3d group_norm gru gru_cell
    hinge_embedding_loss histogramdd hstack imag instance_norm isin kl_div layer_norm lstm lstm_cell
    lu_unpack margin_ranking_loss max_pool1d max_pool1d_with_indices max_pool2d max_pool3d meshgrid
    native_batch_norm native_channel_shuffle native_dropout native_group_norm native_layer_norm
    norm_except_dim normal ones_like pairwise_distance pca_lowrank pdist permute_copy pixel_shuffle
    pixel_unshuffle poisson poisson_nll_loss polar promote_types rand_like randint_like randn_like real
    resize_as result_type rms_norm rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell row_stack rrelu searchsorted selu
    sparse_coo_tensor sparse_csr_tensor split_with_sizes_copy spmm squeeze_copy stack std_mean svd_lowrank
    t_copy tensordot threshold transpose_copy trapezoid trapz triplet_margin_loss unbind_copy unfold_copy
    unravel_index unsqueeze_copy vander var_mean view_as_complex view_as_real view_copy vstack zeros_like
""")

# The private functions that PyTorch's Python layer calls.
PRIVATE_FUNCTIONS = words("""
    _amp_foreach_non_finite_check_and_unscale_ _amp_update_scale_ _dirichlet_grad _is_all_true _is_any_true
    _native_multi_head_attention _nested_tensor_from_mask _nested_tensor_from_mask_left_aligned
    _pack_padded_sequence _pad_packed_sequence _sample_dirichlet _standard_gamma
    _transformer_encoder_layer_fwd _weight_norm
""")

# `torch._foreach_name` and `torch._foreach_name_`.
FOREACH = words("""
    abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp log maximum minimum mul neg norm pow
    reciprocal rsqrt sign sqrt sub zero
""")

# Only on `Tensor`.
METHODS = words("""
    cauchy_ ccol_indices coalesce col_indices contiguous copy_ crow_indices dense_dim dim_order expand
    expand_as exponential_ fill_diagonal_ geometric_ indices is_coalesced is_contiguous is_set_to item
    log_normal_ new_empty new_empty_strided new_full new_ones new_zeros normal_ random_ repeat
    requires_grad_ reshape_as resize_ resize_as_ row_indices sparse_dim sparse_mask storage_offset
    sum_to_size to to_dense to_padded_tensor to_sparse to_sparse_coo to_sparse_csc to_sparse_csr unfold
    uniform_ values view view_as _indices _is_all_true _is_any_true _nnz _values
    __bool__ __complex__ __contains__ __float__ __getitem__ __index__ __int__ __matmul__ __reversed__
    __rmatmul__ __setitem__
""")

OPERATORS = words("""
    __abs__ __add__ __and__ __div__ __rdiv__ __eq__ __floordiv__ __ge__ __gt__ __iadd__ __iand__ __ifloordiv__ __ilshift__
    __imod__ __imul__ __invert__ __ior__ __ipow__ __irshift__ __isub__ __itruediv__ __ixor__ __le__
    __lshift__ __lt__ __mod__ __mul__ __ne__ __neg__ __or__ __pos__ __pow__ __radd__ __rand__ __rfloordiv__
    __rlshift__ __rmod__ __rmul__ __ror__ __rpow__ __rrshift__ __rshift__ __rsub__ __rtruediv__ __rxor__
    __sub__ __truediv__ __xor__
""")

PROPERTIES = words("H T data imag mH mT real")

# `torch._C._nn.name` and `name_`.
NN = words("""
    adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d adaptive_max_pool3d avg_pool2d avg_pool3d
    binary_cross_entropy col2im cross_entropy_loss elu fractional_max_pool2d fractional_max_pool3d gelu glu
    hardsigmoid hardswish hardtanh huber_loss im2col l1_loss leaky_relu linear log_sigmoid
    max_pool2d_with_indices max_pool3d_with_indices max_unpool2d max_unpool3d mish mse_loss
    multi_margin_loss multilabel_margin_loss nll_loss_nd one_hot pad pad_sequence relu6
    scaled_dot_product_attention silu smooth_l1_loss soft_margin_loss softplus softshrink upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_lanczos2d_aa
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
""")

# `torch.nn.functional`, for programs written by hand. Scripts run that module themselves.
FUNCTIONAL = words("""
    avg_pool2d batch_norm binary_cross_entropy binary_cross_entropy_with_logits conv1d conv2d cross_entropy
    dropout embedding gelu huber_loss l1_loss layer_norm leaky_relu linear log_softmax max_pool2d mse_loss
    nll_loss relu scaled_dot_product_attention silu softmax softplus
""")

LINALG = words("""
    cholesky cholesky_ex cond cross det diagonal eig eigh eigvals eigvalsh householder_product inv inv_ex
    ldl_factor ldl_factor_ex ldl_solve lstsq lu lu_factor lu_factor_ex lu_solve matmul matrix_exp matrix_norm
    matrix_power matrix_rank multi_dot norm pinv polar qr slogdet solve solve_ex solve_triangular svd svdvals
    tensorinv tensorsolve vander vecdot vector_norm
""")

FFT = words("""
    fft fft2 fftfreq fftn fftshift hfft hfft2 hfftn ifft ifft2 ifftn ifftshift ihfft ihfft2 ihfftn irfft
    irfft2 irfftn rfft rfft2 rfftfreq rfftn
""")

SPECIAL = words("""
    airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 chebyshev_polynomial_t chebyshev_polynomial_u
    chebyshev_polynomial_v chebyshev_polynomial_w digamma entr erf erfc erfcx erfinv exp2 expit expm1
    gammainc gammaincc gammaln hermite_polynomial_h hermite_polynomial_he i0 i0e i1 i1e
    laguerre_polynomial_l legendre_polynomial_p log1p log_ndtr log_softmax logit logsumexp
    modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 multigammaln ndtr ndtri
    polygamma psi round scaled_modified_bessel_k0 scaled_modified_bessel_k1 shifted_chebyshev_polynomial_t
    shifted_chebyshev_polynomial_u shifted_chebyshev_polynomial_v shifted_chebyshev_polynomial_w sinc
    softmax spherical_bessel_j0 xlog1py xlogy zeta
""")

SPARSE = words("addmm log_softmax mm sampled_addmm softmax sum")

MASKED = words("""
    amax amin argmax argmin cumprod cumsum log_softmax logaddexp logsumexp mean median norm normalize prod
    softmax softmin std sum var
""")
