import unittest

import acme
import numpy

X = numpy.float32([[1, 2, 3], [4, 5, 6]])


class OpsTest(unittest.TestCase):
    def test_results(self):
        self.assertEqual(acme.scale(X[:, :2]).tolist(), [[2, 4], [8, 10]])
        self.assertEqual(acme.scale(X[:1, 1:], X[0, :2], factor=10).tolist(), [[21, 32]])
        into = numpy.zeros(1, "float32")
        self.assertIsNone(acme.total(X[1], into))
        self.assertEqual(into[0], 15)

    def test_errors(self):
        self.assertRaisesRegex(ValueError, "width % 2 == 0", acme.scale, X)
        self.assertRaisesRegex(ValueError, "bias", acme.scale, X[:, :2], X[0])
        self.assertRaisesRegex(TypeError, "factor", acme.scale, X[:, :2], factor="2")
        self.assertRaises(ValueError, acme.full, X[0], 1)
        self.assertRaises(acme.MissingKernel, acme.scale, numpy.ones((1, 4), "float32"))

    def test_the_module(self):
        self.assertIn({"dtype": "f32", "has_bias": True, "width": 2}, acme.built_points(acme.scale))
        self.assertEqual(acme.dtype_name("fp32"), "float32")
        self.assertTrue(acme.scale.__doc__.startswith("Scales rows."))


unittest.main()
