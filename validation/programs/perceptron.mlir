// Two layers of a perceptron, for IREE. The first has sixteen times the arithmetic of the second.
func.func @infer(%input: tensor<1024x512xf32>, %wide: tensor<512x512xf32>, %narrow: tensor<512x32xf32>) -> tensor<1024x32xf32> {
  %no_hidden = arith.constant dense<0.0> : tensor<1024x512xf32>
  %hidden = linalg.matmul ins(%input, %wide : tensor<1024x512xf32>, tensor<512x512xf32>) outs(%no_hidden : tensor<1024x512xf32>) -> tensor<1024x512xf32>
  %no_output = arith.constant dense<0.0> : tensor<1024x32xf32>
  %output = linalg.matmul ins(%hidden, %narrow : tensor<1024x512xf32>, tensor<512x32xf32>) outs(%no_output : tensor<1024x32xf32>) -> tensor<1024x32xf32>
  return %output : tensor<1024x32xf32>
}
