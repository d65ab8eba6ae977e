import java.io.File;
import java.util.List;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** Prints what VisualVM's heap library makes of a dump, as tab-separated lines. */
public class HeapSummary {
    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        for (JavaClass type : heap.getAllClasses()) {
            List<Instance> instances = type.getInstances();
            long largest = 0;
            for (Instance instance : instances)
                largest = Math.max(largest, instance.getRetainedSize());
            if (!instances.isEmpty())
                print("class", type.getName(), instances.size(), type.getAllInstancesSize(), largest);
        }
        for (GCRoot root : heap.getGCRoots())
            print("root", root.getInstance().getJavaClass().getName(), root.getKind());
    }

    private static void print(Object... fields) {
        for (Object field : fields)
            System.out.print(field + "\t");
        System.out.println();
    }
}
